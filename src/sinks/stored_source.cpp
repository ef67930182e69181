#include "sinks/stored_source.h"

#include "bson/key.h"
#include "bson/spelling.h"

namespace leafcutter {

std::string uuid_text(std::string_view bytes) {
  const auto value = bson::Builder().binary("", bytes, bson::uuid_subtype).finish();
  return bytes.empty() ? "" : bson::to_key(value[""], bson::KeyType::uuid);
}

void write_source(const MarkedSource& source, bson::Builder& mark) {
  mark.text("source", source.name.text()).text("source_uuid", uuid_text(source.uuid));
  mark.open_array("former_names");
  for (const Namespace& name : source.former_names) mark.text("", name.text());
  mark.close();
}

MarkedSource read_source(bson::Document mark) {
  MarkedSource source{.name = Namespace::parse(mark["source"].as_string())};
  if (const auto uuid = bson::from_key(mark["source_uuid"].as_string(), bson::KeyType::uuid)) {
    source.uuid = uuid->view().as_binary();
  }
  for (const bson::Element& name : mark["former_names"].as_document()) {
    source.former_names.push_back(Namespace::parse(name.value.as_string()));
  }
  return source;
}

}  // namespace leafcutter
