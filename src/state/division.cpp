#include "state/division.h"

#include "bson/builder.h"

namespace leafcutter {
namespace {

constexpr std::int32_t format_version = 1;
// Kept like a sink's checkpoint, under a name that no sink can have.
constexpr const char* shelf = "/partitions";

}  // namespace

std::string state_name(const std::string& pipeline, Partition partition) {
  return partition.is_whole() ? pipeline : pipeline + '@' + partition.label();
}

Result<std::int32_t> load_partition_count(Store& whole) {
  LC_ASSIGN(const std::vector<Record> records, whole.load(shelf));
  if (records.empty()) return 1;
  const auto fields = bson::Document::parse(records.front().value).value_or(bson::Document());
  if (fields["format"].as_integer() > format_version) {
    return halt("the saved number of partitions comes from a newer Leafcutter", "upgrade this one");
  }
  const std::int64_t count = fields["count"].as_integer();
  if (count < 1 || count > most_partitions) {
    return halt("the saved number of partitions is damaged",
                "restore the state from a backup, or delete it to have every sink resynced");
  }
  return static_cast<std::int32_t>(count);
}

Result<> save_partition_count(Store& whole, std::int32_t count) {
  const auto fields =
      bson::Builder().int32("format", format_version).int32("count", count).finish();
  return whole.save(shelf, {{{"count", std::string(fields.view().bytes())}}, true});
}

}  // namespace leafcutter
