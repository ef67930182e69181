#include "sources/partition_filter.h"

#include <algorithm>

#include "bson/partition_hash.h"

namespace leafcutter {
namespace {

using bson::Builder;
using bson::OwnedDocument;

OwnedDocument has_type(const std::string& value, std::initializer_list<std::string_view> types) {
  Builder test;
  test.open_array("$in").open("").text("$type", value).close().open_array("");
  for (const std::string_view type : types) test.text("", type);
  return test.finish();
}

/// Whether it is a single value that the server hashes as we do.
OwnedDocument is_plain(const std::string& value) {
  Builder test;
  test.open_array("$or").document(
      "", has_type(value, {"objectId", "string", "int", "long", "binData", "date", "timestamp",
                           "bool", "null"})
              .view());
  test.open("").open_array("$and").open("").text("$isNumber", value).close();
  test.open("").open_array("$eq").text("", value).open("").open("$convert");
  return test.text("input", value).text("to", "long").text("onError", "").finish();
}

/// The same, or a document of such values. No expression can search one to any depth.
OwnedDocument is_placed_by_server(const std::string& id) {
  Builder test;
  test.open_array("$cond").document("", has_type(id, {"object"}).view());
  test.open("").open_array("$and");
  // Of fields that share a name, an expression sees only the first.
  test.open("").open_array("$eq").open("").text("$bsonSize", id).close();
  test.open("").open("$bsonSize").open("$arrayToObject").text("$objectToArray", id);
  test.close().close().close().close().close();
  test.open("").open_array("$allElementsTrue").open("").open("$map");
  test.open("input").text("$objectToArray", id).close().document("in", is_plain("$$this.v").view());
  test.close().close().close().close().close().close();
  return test.document("", is_plain(id).view()).finish();
}

}  // namespace

PartitionFilter::PartitionFilter(Partition partition)
    : partition_(partition), on_documents_(query("_id")) {}

OwnedDocument PartitionFilter::query(const std::string& path) const {
  const std::string id = '$' + path;
  Builder query;
  query.open("$expr").open_array("$or");
  query.open("").open_array("$eq").int32("", partition_.number - 1);
  query.open("").open("$abs").open_array("$mod").open("").text("$toHashedIndexKey", id).close();
  query.int32("", partition_.count).close().close().close().close().close();
  return query.open("").open_array("$not").document("", is_placed_by_server(id).view()).finish();
}

bool PartitionFilter::holds(bson::Value id) const {
  return bson::partition_of(id, partition_.count) == partition_.number;
}

void PartitionFilter::narrow(EventBatch& batch) const {
  if (is_whole()) return;
  std::erase_if(batch.events, [&](const Event& event) { return event.id && !holds(event.id); });
}

Result<Documents> PartitionFilter::scan(mongo::Queries queries, KeyRange range,
                                        std::size_t limit) const {
  if (is_whole()) return queries.scan(range, limit);
  // One query examines only so many keys, or it would time out where few are ours.
  const std::size_t window = std::clamp<std::size_t>(limit * partition_.count, 1000, 50'000);
  queries.filter = on_documents_.view();
  while (true) {
    LC_ASSIGN(const bson::OwnedValue bound, queries.key_after(range, window));
    KeyRange part = range;
    if (bound) part.before = bound;
    LC_ASSIGN(Documents found, queries.scan(part, limit));
    if (!found.complete) {
      range.skip_through(found.documents.back()["_id"]);
    } else if (bound) {
      range = {.from = bound, .before = range.before};
      found.complete = false;
    }
    std::erase_if(found.documents, [&](bson::Document each) { return !holds(each["_id"]); });
    if (found.complete || !found.documents.empty()) return found;
  }
}

}  // namespace leafcutter
