#include "formats/record.h"

#include "base/bytes.h"
#include "bson/java_json.h"
#include "formats/keyed_message.h"
#include "formats/record_key.h"

namespace leafcutter::formats {

std::span<const TopicRecord> RecordWriter::write(bson::Document message, const KeyHabit& habit) {
  TopicRecord record;
  bson::Value id;
  bson::Value key;
  bson::Value value;
  bool has_tombstone = false;
  for (const auto& [name, content, bytes] : message) {
    if (name == stamp_header) {
      record.stamp = content.as_string();
    } else if (name == document_header) {
      record.document = content.as_string();
    } else if (name == keyed::id) {
      id = content;
    } else if (name == keyed::key) {
      key = content;
    } else if (name == keyed::value) {
      value = content;
    } else {
      has_tombstone |= name == keyed::tombstone;
      record.is_resync |= name == keyed::resync;
    }
  }

  // One huge document must not cost its memory for ever.
  if (text_.capacity() > 4 * mebibyte) std::string().swap(text_);
  text_.clear();
  if (key) {
    bson::append_java_json(key, {.form = log_.json}, text_);
  } else {
    append_record_key(id, log_, habit, text_);
  }
  const std::size_t key_end = text_.size();
  if (id && log_.tombstones) bson::append_java_json(id, {.form = bson::JsonForm::canonical}, text_);
  const std::size_t id_end = text_.size();
  const bool is_envelope = log_.format == LogFormat::debezium && id;
  if (value) {
    bson::append_java_json(value, {.form = is_envelope ? bson::JsonForm::plain : log_.json}, text_);
  }

  const std::string_view text = text_;
  record.key = text.substr(0, key_end);
  record.id = text.substr(key_end, id_end - key_end);
  records_ = {record, record};
  if (value) records_.front().value = text.substr(id_end);
  return std::span(records_).first((value ? 1 : 0) + (has_tombstone ? 1 : 0));
}

std::int32_t partition_of_key(std::string_view key, std::int32_t partitions) {
  // MurmurHash2, with Kafka's seed.
  constexpr std::uint32_t factor = 0x5bd1e995;
  std::uint32_t hash = 0x9747b28c ^ static_cast<std::uint32_t>(key.size());
  for (; key.size() >= 4; key.remove_prefix(4)) {
    const std::uint32_t word = bson::load<std::uint32_t>(&key.front()) * factor;
    hash = (hash * factor) ^ ((word ^ (word >> 24)) * factor);
  }
  if (!key.empty()) {
    std::uint32_t rest = 0;
    std::memcpy(&rest, key.data(), key.size());
    hash = (hash ^ rest) * factor;
  }
  hash = (hash ^ (hash >> 13)) * factor;
  return static_cast<std::int32_t>((hash ^ (hash >> 15)) & 0x7fffffff) % partitions;
}

}  // namespace leafcutter::formats
