#include "simulation/fake_warehouse.h"

#include "formats/row_fields.h"

namespace leafcutter::simulation {

Request FakeWarehouse::to_request(const Batch& batch, std::size_t lane) {
  namespace column = formats::row;
  Request request{.lane = lane, .number = ++destination_.last_number};
  for (const Write& write : batch.writes) {
    const bson::Document values = *write.document;
    if (values.bytes().contains(secret)) world_.fail("{} was sent the secret", plan_.name);
    if (!write.id) continue;
    Row row{.is_deleted = values[column::operation].as_string() == "delete"};
    if (values[column::document]) {
      row.document =
          std::make_shared<const bson::OwnedDocument>(values[column::document].as_document());
    }
    const Name name = name_of(write.route->source);
    request.items.push_back(
        {.name = name,
         .key = key_of(write.id),
         .incarnation = claimed_.at(name),
         .row = std::move(row),
         .stamp = std::string(values[column::stamp].as_string()),
         .event = static_cast<std::size_t>(values[column::source_time].as_integer())});
  }
  return request;
}

}  // namespace leafcutter::simulation
