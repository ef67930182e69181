#include "sources/events.h"

#include <algorithm>
#include <array>

namespace leafcutter {
namespace {

using Named = std::pair<std::string_view, Operation>;

constexpr std::array operations{Named{"insert", Operation::insert},
                                Named{"update", Operation::update},
                                Named{"delete", Operation::remove},
                                Named{"replace", Operation::replace},
                                Named{"create", Operation::create},
                                Named{"createIndexes", Operation::create_indexes},
                                Named{"drop", Operation::drop},
                                Named{"rename", Operation::rename},
                                Named{"dropDatabase", Operation::drop_database}};

NameView name_of(bson::Value name) { return {name["db"].as_string(), name["coll"].as_string()}; }

}  // namespace

ParsedEvent parse_event(bson::Document raw) {
  ParsedEvent parsed;
  Event& event = parsed.event;
  event.raw = raw;
  std::string_view type;
  bool is_time_series = false;
  for (const auto& [name, value, bytes] : raw) {
    if (name == "_id") {
      event.token = value["_data"].as_string();
    } else if (name == "operationType") {
      type = value.as_string();
    } else if (name == "clusterTime") {
      event.time.ticks = static_cast<std::uint64_t>(value.as_integer());
    } else if (name == "collectionUUID") {
      event.uuid = value.as_binary();
    } else if (name == "wallTime") {
      event.wall_time = WallTime(Duration(value.as_integer()));
    } else if (name == "fullDocument" && value.is_container()) {
      event.document = value.as_document();
    } else if (name == "ns") {
      event.name = name_of(value);
    } else if (name == "documentKey") {
      event.id = value["_id"];
    } else if (name == "lsid") {
      event.is_in_transaction = true;
    } else if (name == "splitEvent") {
      parsed.fragments_to_come = value["of"].as_integer() - value["fragment"].as_integer();
    } else if (name == "to") {
      event.new_name = name_of(value);
    } else if (name == "operationDescription") {
      is_time_series = static_cast<bool>(value["timeseries"]);
    }
  }
  const auto* const known = std::ranges::find(operations, type, &Named::first);
  parsed.matters = known != operations.end();
  if (parsed.matters) event.operation = known->second;
  if (event.operation == Operation::create && (event.uuid.empty() || is_time_series)) {
    event.operation = Operation::create_view;
  }
  return parsed;
}

}  // namespace leafcutter
