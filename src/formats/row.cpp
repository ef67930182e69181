#include "formats/row.h"

#include <xxhash.h>

#include "formats/row_fields.h"

namespace leafcutter::formats {
namespace {

using bson::Appender;

/// A digest of the event's `_id`, which is several times as long, and BigQuery charges by the byte.
HexPair change_id_of(const RuledChange& change) {
  thread_local std::string bytes;
  bytes.clear();
  Appender id(bytes);
  change.write_id(id);
  const XXH128_hash_t digest = XXH3_128bits(bytes.data(), bytes.size());
  return {digest.high64, digest.low64};
}

void write_details(const RuledChange& change, Appender details) {
  if (change.change().kind == Kind::rename) change.write_name(details);
  change.write_new_name(details);
  change.write_reason(details);
  change.write_share(details);
  details.close();
}

}  // namespace

void write_row(const RuledChange& change, std::string& out) {
  Appender values(out);
  const auto write_document = [&](std::string_view name, std::optional<bson::Document> document) {
    if (document) values.value(name, document->as_value());
  };
  values.value(row::id, change.change().id);
  values.text(row::operation, change.operation());
  values.number(bson::Type::date, row::source_time,
                std::int64_t{change.wall_time().time_since_epoch().count()});
  values.text(row::stamp, change.stamp());
  values.text(row::change_id, change_id_of(change).view());
  if (change.document()) values.text(row::provenance, change.provenance());
  write_document(row::document, change.document());
  write_document(row::update_description, change.description());
  write_document(row::document_before, change.before());
  if (!change.change().id) write_details(change, values.open(row::details));
  values.close();
}

}  // namespace leafcutter::formats
