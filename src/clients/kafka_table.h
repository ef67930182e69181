#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "clients/kafka.h"

namespace leafcutter::kafka {

/// What the names of Leafcutter's own topics start with.
inline constexpr std::string_view own_prefix = "_leafcutter-";

/// For the client of a Table. It serves for admin calls too.
[[nodiscard]] Result<std::unique_ptr<Client>> open_table_reader(const KafkaAccess& access);

/// A small compacted topic of ours, in memory. Only its first partition is used. One that does not
/// exist is empty. Used by one thread at a time.
class Table {
 public:
  struct Row {
    std::int64_t offset = 0;
    std::string value;
  };
  using Rows = std::map<std::string, Row, std::less<>>;

  /// No other table of `reader` may be on the same topic.
  Table(const Client& reader, std::string topic) : reader_(reader), topic_(std::move(topic)) {}

  /// Reads what is new, up to the first transaction that is open.
  [[nodiscard]] Result<> refresh();
  /// The same, after a wait for the end of the transactions that are open now.
  [[nodiscard]] Result<> settle();

  [[nodiscard]] const std::string& topic() const { return topic_; }
  [[nodiscard]] const Rows& rows() const { return rows_; }

 private:
  [[nodiscard]] Result<> read_up_to(std::int64_t end);

  const Client& reader_;
  std::string topic_;
  std::string topic_id_;
  std::int64_t next_ = 0;
  Instant read_at_;
  Rows rows_;
};

}  // namespace leafcutter::kafka
