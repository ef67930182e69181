#include "bson/diff.h"

#include <map>

namespace leafcutter::bson {
namespace {

void collect(Document left, Document right, const std::string& path,
             std::vector<std::string>& paths) {
  std::map<std::string_view, std::pair<Value, Value>> fields;
  for (const Element& element : left) fields[element.name].first = element.value;
  for (const Element& element : right) fields[element.name].second = element.value;
  const std::size_t before = paths.size();
  for (const auto& [name, values] : fields) {
    const auto& [one, other] = values;
    if (one == other) continue;
    const std::string inner = (path.empty() ? path : path + '.') + std::string(name);
    if (one.is_container() && one.type == other.type) {
      collect(one.as_document(), other.as_document(), inner, paths);
    } else {
      paths.push_back(inner);
    }
  }
  if (paths.size() == before) paths.push_back(path.empty() ? "(field order)" : path);
}

}  // namespace

std::vector<std::string> differing_paths(Document left, Document right) {
  std::vector<std::string> paths;
  if (left != right) collect(left, right, {}, paths);
  return paths;
}

}  // namespace leafcutter::bson
