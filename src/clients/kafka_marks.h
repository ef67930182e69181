#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/kafka_admin.h"
#include "clients/kafka_table.h"
#include "ports/topics.h"

/// The stored form of what pipelines say of their topics. docs/kafka.md describes it.
namespace leafcutter::kafka {

/// One for the whole cluster. It is written outside transactions, so no reader ever waits.
inline constexpr const char* marks_topic = "_leafcutter-marks";

/// Whose one collection is in one topic.
struct StoredMark {
  std::string key;  ///< Of its row. Set when it is read.
  std::string topic;
  std::string topic_id;
  TopicMark mark;
  std::string uuid;             ///< Of the collection that had the former names.
  std::int32_t partitions = 0;  ///< How many the keys were spread over.
};

/// That a process writes one part of a topic from some epoch on.
struct StoredClaim {
  std::string key;  ///< Of its row. Set when it is read.
  std::string mark_key;
  std::string topic_id;
  std::string scheme;
  std::vector<std::int32_t> parts;
  std::uint64_t epoch = 0;
  std::string holder;
  Tenancy began = Tenancy::ours;  ///< What the topic was when its scheme first claimed it.
};

/// A row to write to the marks topic.
struct MarkRow {
  std::string key;
  std::optional<std::string> value;  ///< Nothing removes it.
};

[[nodiscard]] std::string key_of(const StoredMark& stored);
/// Without the habit, which has rows of its own.
[[nodiscard]] MarkRow row_of(const StoredMark& stored);
[[nodiscard]] MarkRow row_of(const StoredClaim& claim);
/// It takes effect only if the habit is still `from` at its offset, so that racing writers agree.
[[nodiscard]] MarkRow habit_row(const Description& topic, const formats::KeyHabit& from,
                                const formats::KeyHabit& to);

/// The marks topic. The getters answer as of the last refresh. Used by one thread at a time.
class Marks {
 public:
  /// `reader` is from open_table_reader.
  explicit Marks(const Client& reader) : table_(reader, marks_topic) {}

  [[nodiscard]] Result<> refresh() { return table_.refresh(); }

  /// With their habit. Marks of an earlier topic of that name do not count. Halts on one that is
  /// damaged or of a newer format.
  [[nodiscard]] Result<std::vector<StoredMark>> of(const Description& topic) const;
  /// Those of a sink, also on topics that are gone, and without their habit.
  [[nodiscard]] Result<std::vector<StoredMark>> of_sink(std::string_view pipeline,
                                                        std::string_view sink) const;
  [[nodiscard]] Result<formats::KeyHabit> habit(const Description& topic) const;
  /// Also those on an earlier topic of that name.
  [[nodiscard]] Result<std::vector<StoredClaim>> claims(const std::string& mark_key) const;

 private:
  Table table_;
};

}  // namespace leafcutter::kafka
