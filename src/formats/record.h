#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/time.h"
#include "bson/view.h"
#include "config/config.h"
#include "formats/message.h"

/// What a Kafka topic carries, out and in. docs/kafka-formats.md describes it.
namespace leafcutter::formats {

/// What the first `_id`s of a topic with tombstones have settled about its keys, so that equal ids
/// have one key and different ones never share it. It is stored in the topic's mark.
struct KeyHabit {
  std::string text;  ///< Printable ASCII. Empty until an `_id` has settled something.

  /// Nothing if the key of `id` is settled. Else the habit to store before that key is used.
  [[nodiscard]] std::optional<KeyHabit> settled_by(bson::Value id, const LogConfig& log) const;
  bool operator==(const KeyHabit&) const = default;
};

inline constexpr const char* stamp_header = "stamp";
inline constexpr const char* document_header = "document";
inline constexpr const char* id_header = "id";

/// All views. A header that is empty is left out.
struct TopicRecord {
  std::string_view key;
  std::optional<std::string_view> value;  ///< Nothing: a tombstone.
  std::string_view stamp;
  std::string_view document;
  std::string_view
      id;  ///< The exact `_id`, on each record about a document if there are tombstones.
  bool is_resync = false;  ///< It goes to a topic of its own.
};

/// Used by one thread at a time.
class RecordWriter {
 public:
  explicit RecordWriter(const LogConfig& log) : log_(log) {}

  /// The records, possibly none, for what append_message made. They last until the next call, and
  /// no longer than `message`.
  [[nodiscard]] std::span<const TopicRecord> write(bson::Document message, const KeyHabit& habit);

 private:
  const LogConfig& log_;
  std::string text_;
  std::array<TopicRecord, 2> records_;
};

/// The key of a document in a topic with tombstones.
[[nodiscard]] std::string record_key(bson::Value id, const LogConfig& log, const KeyHabit& habit);

/// As Java's producer chooses.
[[nodiscard]] std::int32_t partition_of_key(std::string_view key, std::int32_t partitions);

/// The `_id` that a record of a topic with tombstones is about; nothing for a drop or a rename. If
/// the record does not tell, this is a bson::foreign_id that stands for its key and does not show
/// it.
[[nodiscard]] std::optional<bson::OwnedValue> id_of_record(const TopicRecord& record,
                                                           const LogConfig& log);

/// Appends the change event that a record with a value stands for to `out`, as one BSON document:
/// `operationType` always, and `_id`, `fullDocument` and the server's other fields where the record
/// has them. A bare document is a replace. If the value cannot be read this appends nothing, and
/// fails with Remedy::reject and a reason that quotes none of it.
[[nodiscard]] Result<> append_event_of_record(std::string_view value, const LogConfig& log,
                                              std::string& out);

}  // namespace leafcutter::formats
