#include "sources/kafka/cursor.h"

#include <fmt/format.h>

#include <algorithm>

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr Duration end_interval = 1s;
constexpr Duration longest_absence = 5s;
constexpr Duration longest_silence = 10s;
/// About what the library spends on a message besides its key and value.
constexpr std::size_t message_overhead_bytes = 512;

}  // namespace

Result<std::unique_ptr<KafkaCursor>> KafkaCursor::open(const KafkaAccess& access,
                                                       const Offsets& from,
                                                       std::size_t fetch_bytes) {
  LC_ASSIGN(auto reader, kafka::Reader::open(access, fetch_bytes));
  std::unique_ptr<KafkaCursor> cursor(new KafkaCursor(std::move(reader)));
  cursor->move_to(from);
  return cursor;
}

void KafkaCursor::move_to(const Offsets& from) {
  parts_.clear();
  for (const auto& [part, offset] : from) parts_[part].next = offset;
  last_topic_ = nullptr;
  is_started_ = false;
  postponed_.reset();
}

Result<Fetched> KafkaCursor::read(std::size_t most_bytes, Duration wait) {
  returned_.clear();
  if (postponed_) return Failure(*std::exchange(postponed_, std::nullopt));
  // An end that was fetched long ago would pass for news.
  const Instant now = kafka::now();
  if (now > std::exchange(read_until_, now + wait) + longest_absence) is_started_ = false;
  if (!is_started_) LC_TRY(start());
  ask_for_ends_again();
  Fetched fetched;
  for (std::size_t bytes = 0; is_started_ && (bytes == 0 || bytes < most_bytes);) {
    const bool has_nothing = fetched.messages.empty() && fetched.ends.empty();
    kafka::OwnedMessage message = reader_->next(has_nothing ? wait : Duration::zero());
    if (!message) {
      if (has_nothing) LC_TRY(check_answers());
      break;
    }
    silent_since_.reset();
    if (message->err == 0) bytes += message->key_len + message->len + message_overhead_bytes;
    if (Result<> taken = take(std::move(message), fetched); !taken) {
      // The library goes on behind what it could not read, so all that follows is fetched anew.
      is_started_ = false;
      if (has_nothing) return Failure(std::move(taken).error());
      postponed_ = std::move(taken).error();
    }
  }
  if (!silent_since_) reader_->client().note_answer();
  return fetched;
}

bool KafkaCursor::has_reached(const Offsets& offsets) const {
  return std::ranges::all_of(
      offsets, [&](const auto& wanted) { return position(wanted.first) >= wanted.second; });
}

std::optional<std::int64_t> KafkaCursor::position(const Part& part) const {
  const auto found = parts_.find(part);
  return found == parts_.end() ? std::nullopt : std::optional(found->second.next);
}

Result<> KafkaCursor::start() {
  reader_->stop();
  for (auto& [part, progress] : parts_) {
    const bool asks = progress.next == 0 && asks_for_first_offsets_;
    LC_TRY(reader_->start(part, asks ? RD_KAFKA_OFFSET_BEGINNING : progress.next));
    progress.is_at_end = false;
  }
  is_started_ = true;
  silent_since_ = asked_at_ = kafka::now();
  return {};
}

Result<> KafkaCursor::take(kafka::OwnedMessage message, Fetched& fetched) {
  const auto found = part_of(*message);
  if (found == parts_.end()) return reader_->client().fail(message->err, "read topics");
  auto& [part, progress] = *found;
  switch (message->err) {
    case RD_KAFKA_RESP_ERR_NO_ERROR:
      progress = {.next = message->offset + 1};
      // An end that records have followed would lead back before them.
      if (!fetched.ends.empty()) fetched.ends.erase(part);
      fetched.messages.push_back(
          {&part, message->offset,
           WallTime(Duration(rd_kafka_message_timestamp(&*message, nullptr))),
           kafka::record_of(*message)});
      returned_.push_back(std::move(message));
      return {};
    case RD_KAFKA_RESP_ERR__PARTITION_EOF:
      // This offset lies behind the markers of transactions, and behind aborted records.
      progress = {.next = std::max(progress.next, message->offset), .is_at_end = true};
      fetched.ends[part] = progress.next;
      return {};
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case RD_KAFKA_RESP_ERR__LOG_TRUNCATION:
      return out_of_range(*found);
    default:
      return reader_->client().fail(message->err, "read topic " + part.topic);
  }
}

Result<> KafkaCursor::out_of_range(const Parts::value_type& part) {
  if (part.second.next != 0) {
    return halt(fmt::format("partition {} of topic {} does not have offset {}", part.first.number,
                            part.first.topic, part.second.next),
                "its records were deleted, or the topic was made again", Cause::history_lost);
  }
  is_started_ = false;
  if (!std::exchange(asks_for_first_offsets_, true)) return {};
  return reader_->client().fail(RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE,
                                "find the start of topic " + part.first.topic);
}

KafkaCursor::Parts::iterator KafkaCursor::part_of(const rd_kafka_message_t& message) {
  if (message.rkt == nullptr) return parts_.end();
  if (message.rkt != last_topic_ || message.partition != last_part_->first.number) {
    last_part_ = parts_.find({rd_kafka_topic_name(message.rkt), message.partition});
    last_topic_ = last_part_ == parts_.end() ? nullptr : message.rkt;
  }
  return last_part_;
}

// The library tells of each end once, and that says nothing of the time since.
void KafkaCursor::ask_for_ends_again() {
  if (kafka::now() < asked_at_ + end_interval) return;
  asked_at_ = kafka::now();
  Offsets ends;
  for (auto& [part, progress] : parts_) {
    if (std::exchange(progress.is_at_end, false)) ends[part] = progress.next;
  }
  if (!ends.empty()) reader_->seek(ends);
}

Result<> KafkaCursor::check_answers() {
  if (parts_.empty()) return {};
  const std::string action = "read topic " + parts_.begin()->first.topic;
  LC_TRY(reader_->client().check_welcome(action));
  const bool was_frozen = kafka::now() > read_until_ + longest_absence;
  if (!silent_since_ || was_frozen) silent_since_ = kafka::now();
  if (kafka::now() < *silent_since_ + longest_silence) return {};
  is_started_ = false;
  return reader_->client().fail(RD_KAFKA_RESP_ERR__TIMED_OUT, action);
}

}  // namespace leafcutter
