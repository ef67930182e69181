#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/bytes.h"
#include "clients/kafka_reader.h"
#include "ports/topics.h"

namespace leafcutter {

class KafkaCursor final : public Cursor {
 public:
  [[nodiscard]] static Result<std::unique_ptr<KafkaCursor>> open(
      const KafkaAccess& access, const Offsets& from, std::size_t fetch_bytes = mebibyte);

  /// Goes on with these parts alone. It ends the views that read() gave.
  void move_to(const Offsets& from);

  [[nodiscard]] Result<Fetched> read(std::size_t most_bytes, Duration wait) override;

  /// Whether all that lies before these offsets has been returned.
  [[nodiscard]] bool has_reached(const Offsets& offsets) const;
  /// The offset to go on from.
  [[nodiscard]] std::optional<std::int64_t> position(const Part& part) const;

 private:
  struct Progress {
    std::int64_t next = 0;
    bool is_at_end = false;  ///< And the brokers have not been asked again since.
  };
  using Parts = std::map<Part, Progress>;

  explicit KafkaCursor(std::unique_ptr<kafka::Reader> reader) : reader_(std::move(reader)) {}

  [[nodiscard]] Result<> start();
  [[nodiscard]] Result<> take(kafka::OwnedMessage message, Fetched& fetched);
  [[nodiscard]] Result<> out_of_range(const Parts::value_type& part);
  [[nodiscard]] Parts::iterator part_of(const rd_kafka_message_t& message);
  void ask_for_ends_again();
  [[nodiscard]] Result<> check_answers();

  std::unique_ptr<kafka::Reader> reader_;
  Parts parts_;
  std::vector<kafka::OwnedMessage> returned_;
  Parts::iterator last_part_;
  const rd_kafka_topic_t* last_topic_ = nullptr;
  bool is_started_ = false;
  /// Asking for the first offsets takes time, so that is done only once 0 has turned out gone.
  bool asks_for_first_offsets_ = false;
  std::optional<Error> postponed_;
  Instant asked_at_;
  Instant read_until_;
  std::optional<Instant> silent_since_;
};

}  // namespace leafcutter
