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

bson::OwnedDocument redacted(bson::Document stored, const FieldRules& rules, bool deletes_softly) {
  bson::Builder plain;
  std::optional<WallTime> deleted_at;
  for (const auto& [name, value, bytes] : stored) {
    if (deletes_softly && name == deleted_at_field) {
      deleted_at.emplace(Duration(value.as_integer()));
    } else {
      plain.value(deletes_softly && clashes(name) ? name.substr(1) : name, value);
    }
  }
  std::string kept;
  rules.apply(plain.finish().view(), kept);
  return deletes_softly ? soft_form(bson::Document(kept), deleted_at)
                        : bson::OwnedDocument(std::move(kept));
}

}  // namespace leafcutter::mongo_sink
