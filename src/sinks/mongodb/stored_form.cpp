#include "sinks/mongodb/stored_form.h"

#include "bson/builder.h"

namespace leafcutter::mongo_sink {
namespace {

bool clashes(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of('_'), name.size())) == deleted_at_field;
}

}  // namespace

std::string escaped_path(std::string_view path) {
  return (clashes(path.substr(0, path.find('.'))) ? "_" : "") + std::string(path);
}

bson::OwnedDocument soft_form(bson::Document document, std::optional<WallTime> deleted_at) {
  bson::Builder stored;
  stored.reserve(document.bytes().size() + 32);
  for (const auto& [name, value, bytes] : document) {
    stored.value(clashes(name) ? escaped_path(name) : name, value);
  }
  if (deleted_at) stored.date(deleted_at_field, *deleted_at);
  return stored.finish();
}

}  // namespace leafcutter::mongo_sink
