#include "sinks/kafka/book.h"

#include <fmt/format.h>

#include <algorithm>

#include "bson/builder.h"

namespace leafcutter::kafka {
namespace {

constexpr std::int32_t format_version = 1;

Result<bson::Document> parse(const Table::Row& row, const std::string& topic) {
  const std::optional<bson::Document> fields = bson::Document::parse(row.value);
  const std::int64_t version = fields ? (*fields)["version"].as_integer() : 0;
  if (!fields || version < 1) {
    return halt(fmt::format("the checkpoint in the Kafka topic {} is damaged", topic),
                "delete that topic: the sink goes on from the state, and may repeat some changes");
  }
  if (version == format_version) return *fields;
  return halt(fmt::format("the Kafka topic {} is from a newer Leafcutter", topic),
              "upgrade this one");
}

}  // namespace

Result<std::vector<Record>> Book::load() {
  LC_TRY(table_.refresh());
  loaded_ = table_.rows();
  std::vector<Record> records;
  for (const auto& [key, row] : loaded_) {
    LC_ASSIGN(const bson::Document fields, parse(row, table_.topic()));
    records.push_back({key, std::string(fields["value"].as_binary())});
    keys_.insert(key);
  }
  return records;
}

Result<> Book::check_unmoved_by(const std::set<std::string>& writers) {
  LC_TRY(table_.settle());
  for (const auto& [key, row] : table_.rows()) {
    const auto known = loaded_.find(key);
    if (known != loaded_.end() && known->second.value == row.value) continue;
    LC_ASSIGN(const bson::Document fields, parse(row, table_.topic()));
    if (writers.contains(std::string(fields["writer"].as_string()))) {
      return Context::start_over("an earlier run has moved the checkpoint in Kafka meanwhile");
    }
  }
  return {};
}

Result<> Book::send(const CheckpointUpdate& update, Producer& producer, const std::string& writer) {
  if (handle_ == nullptr) {
    LC_ASSIGN(handle_, producer.topic(table_.topic(), 1));
  }
  if (update.replaces_all) {
    for (const std::string& key : keys_) {
      if (std::ranges::contains(update.records, key, &Record::key)) continue;
      LC_TRY(producer.send(handle_, 0, {key, std::nullopt}));
    }
  }
  for (const Record& record : update.records) {
    const bson::OwnedDocument fields = bson::Builder()
                                           .int32("version", format_version)
                                           .text("writer", writer)
                                           .binary("value", record.value)
                                           .finish();
    LC_TRY(producer.send(handle_, 0, {record.key, fields.view().bytes()}));
    keys_.insert(record.key);
  }
  return {};
}

}  // namespace leafcutter::kafka
