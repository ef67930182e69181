#include "sinks/sqlite/row_writer.h"

#include <fmt/format.h>

#include "bson/from_json.h"
#include "bson/json.h"
#include "bson/spelling.h"
#include "sinks/sqlite/row_key.h"

namespace leafcutter::sqlite {
namespace {

std::string iso_time(WallTime time) { return bson::iso_date(time.time_since_epoch().count()); }

// An equal row is left alone, so a resync of unchanged data writes next to nothing.
std::string update_statement(std::string_view target, bool has_deleted_at) {
  return fmt::format("UPDATE {} SET doc = ?2{} WHERE id = ?1 AND (doc IS NOT ?2 COLLATE BINARY{})",
                     target, has_deleted_at ? ", deleted_at = ?3" : "",
                     has_deleted_at ? " OR deleted_at IS NOT ?3" : "");
}

std::string upsert_statement(std::string_view target, bool has_deleted_at) {
  return fmt::format("INSERT INTO {} (id, doc{}) VALUES (?1, ?2{}) ON CONFLICT (id) DO {}", target,
                     has_deleted_at ? ", deleted_at" : "", has_deleted_at ? ", ?3" : "",
                     update_statement("", has_deleted_at));
}

}  // namespace

RowWriter::RowWriter(Database& database, std::string target, Mark mark, Deletes deletes,
                     bool has_deleted_at)
    : database_(database),
      target_(std::move(target)),
      mark_(std::move(mark)),
      marks_deletes_(deletes == Deletes::soft),
      has_deleted_at_(has_deleted_at),
      update_sql_(update_statement(quote_name(target_), has_deleted_at)),
      upsert_sql_(upsert_statement(quote_name(target_), has_deleted_at)),
      remove_sql_(fmt::format("DELETE FROM {} WHERE id IS ?", quote_name(target_))),
      mark_sql_(fmt::format("UPDATE {} SET deleted_at = ? WHERE id IS ? AND deleted_at IS NULL",
                            quote_name(target_))) {}

Result<> RowWriter::apply(const Write& write, std::string& json) {
  if (write.document && mark_.key_type == bson::KeyType::none) {
    mark_.key_type = bson::key_type_of(write.id);
    if (mark_.key_type != bson::KeyType::none) LC_TRY(save_mark(database_, target_, mark_));
  }
  const std::optional<Cell> key = row_of_id(write.id, mark_.key_type, key_);
  if (!key) return {};
  if (write.document) return put(write, *key, json);
  if (write.redaction != nullptr) LC_TRY(redact(*write.redaction, *key));
  if (!write.deleted_at) return {};
  if (!marks_deletes_) return database_.run(remove_sql_, {*key});
  return database_.run(mark_sql_, {iso_time(*write.deleted_at), *key});
}

Result<> RowWriter::redact(const FieldRules& rules, const Cell& key) {
  const std::string table = quote_name(target_);
  std::optional<bson::OwnedDocument> stored;
  LC_TRY(
      database_.scan(fmt::format("SELECT doc FROM {} WHERE id IS ?", table), {key}, [&](Row row) {
        // Of a text that cannot be read, nothing is known to be allowed.
        stored = bson::from_plain_json(row.bytes(0)).value_or(bson::OwnedDocument());
        return false;
      }));
  if (!stored) return {};
  std::string redacted;
  rules.apply(stored->view(), redacted);
  if (!stored->empty() && redacted == stored->view().bytes()) return {};
  return database_.run(fmt::format("UPDATE {} SET doc = ? WHERE id IS ?", table),
                       {bson::to_plain_json(bson::Document(redacted).as_value()), key});
}

Result<> RowWriter::put(const Write& write, const Cell& key, std::string& json) {
  json.clear();
  bson::append_plain_json(write.document->as_value(), json);
  const std::string time = write.deleted_at ? iso_time(*write.deleted_at) : "";
  const auto run = [&](const std::string& sql) {
    if (!has_deleted_at_) return database_.run(sql, {key, json});
    return database_.run(sql, {key, json, time.empty() ? Cell() : Cell(time)});
  };
  // An upsert that turns into an update computes the generated columns twice.
  const bool expects_row = write.guess == Guess::different;
  Result<> outcome = run(expects_row ? update_sql_ : upsert_sql_);
  if (outcome && expects_row && !database_.changed_a_row()) outcome = run(upsert_sql_);
  if (!outcome && outcome.error().cause == Cause::conflict && database_.in_transaction()) {
    // Two rows that swapped unique values would otherwise block each other for ever.
    LC_TRY(database_.run(remove_sql_, {key}));
  }
  return outcome;
}

}  // namespace leafcutter::sqlite
