#include "bson/from_json.h"

#include <nlohmann/json.hpp>

#include "bson/builder.h"

namespace leafcutter::bson {
namespace {

using Json = nlohmann::ordered_json;

constexpr int deepest = 200;

/// The name that "a#2" stands for beside an "a", so that rules on `a` reach it.
std::string_view original_name(std::string_view name, const Json& object) {
  const std::size_t mark = name.find_last_not_of("0123456789");
  const bool is_numbered =
      mark != std::string_view::npos && name[mark] == '#' && mark + 1 < name.size();
  return is_numbered && object.contains(name.substr(0, mark)) ? name.substr(0, mark) : name;
}

bool add_members(const Json& container, int depth, Builder& out) {
  if (depth > deepest) return false;
  for (const auto& [key, value] : container.items()) {
    const std::string_view name = original_name(key, container);
    if (name.contains('\0')) return false;
    if (value.is_structured()) {
      if (!add_members(value, depth + 1, value.is_array() ? out.open_array(name) : out.open(name)))
        return false;
      out.close();
    } else if (value.is_string()) {
      out.text(name, value.get_ref<const std::string&>());
    } else if (value.is_boolean()) {
      out.boolean(name, value.get<bool>());
    } else if (value.is_number_integer()) {
      out.int64(name, value.get<std::int64_t>());
    } else if (value.is_number_float()) {
      out.float64(name, value.get<double>());
    } else {
      out.value(name, {Type::null});
    }
  }
  return true;
}

}  // namespace

std::optional<OwnedDocument> from_plain_json(std::string_view json) {
  const Json parsed = Json::parse(json, nullptr, false);
  Builder out;
  if (!parsed.is_object() || !add_members(parsed, 0, out)) return std::nullopt;
  return out.finish();
}

}  // namespace leafcutter::bson
