#include "sources/kafka/topic_index.h"

#include <algorithm>

#include "base/log.h"
#include "clients/kafka_admin.h"
#include "sources/kafka/cursor.h"
#include "sources/kafka/key_places.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t small_fetch_bytes = 256 * kibibyte;
/// Up to so many records are read past, which is quicker than a new fetch.
constexpr std::int64_t longest_skip = 1000;

/// Unlike the steady clock, this one counts the time for which a machine was suspended.
WallTime wall_time() {
  return std::chrono::time_point_cast<Duration>(std::chrono::system_clock::now());
}

class KafkaIndex final : public TopicIndex {
 public:
  KafkaIndex(KafkaAccess access, std::shared_ptr<const kafka::Client> admin, const Topic& topic)
      : access_(std::move(access)),
        admin_(std::move(admin)),
        name_(topic.name),
        log_(topic.mark->log) {}

  Result<bool> catch_up(Duration slice) override {
    const WallTime asked_at = wall_time();
    LC_ASSIGN(const std::optional<kafka::Description> topic, kafka::describe_topic(*admin_, name_));
    if (!topic) return admin_->fail(RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, "read topic " + name_);
    LC_ASSIGN(const Offsets ends, kafka::list_offsets(*admin_, topic->parts(), kafka::Edge::end));
    const bool has_news = !pass_ || !pass_->cursor->has_reached(ends);
    const auto is_stale = [&] {
      return has_news && wall_time() - pass_->whole_at > topic->tombstone_life;
    };
    if (!pass_ || pass_->topic_id != topic->id || pass_->partitions != topic->partitions ||
        (pass_->was_whole && is_stale())) {
      LC_TRY(start_over(*topic));
    }
    LC_ASSIGN(const bool is_whole, read_up_to(ends, slice));
    if (!is_whole) return false;
    if (is_stale()) {
      if (pass_->was_whole) {
        pass_.reset();
        return false;
      }
      // Another pass would take as long.
      log::warning(
          "reading topic {} took longer than it keeps tombstones, so a deleted key may "
          "count as live; raise its delete.retention.ms",
          name_);
    }
    pass_->was_whole = true;
    pass_->whole_at = asked_at;
    return true;
  }

  Result<std::vector<std::optional<Place>>> find(std::span<const bson::Value> ids) override {
    if (!pass_) return not_read();
    return ending_pass_on_error(pass_->places.find(ids));
  }

  Result<KeyPage> live_keys(const std::string& from, std::size_t limit) override {
    if (!pass_) return not_read();
    return ending_pass_on_error(pass_->places.live_keys(from, limit));
  }

  Result<std::optional<Message>> fetch(Place place) override {
    const Part part{name_, place.partition};
    if (!fetcher_) {
      LC_ASSIGN(fetcher_, KafkaCursor::open(access_, {}, small_fetch_bytes));
    }
    const std::optional<std::int64_t> next = fetcher_->position(part);
    if (!next || place.offset < fetched_from_ || place.offset > *next + longest_skip) {
      fetched_ = {};
      fetched_from_ = place.offset;
      fetcher_->move_to({{part, place.offset}});
    }
    for (const Instant deadline = kafka::now() + kafka::patience;
         fetcher_->position(part) <= place.offset;) {
      if (kafka::now() > deadline) {
        return admin_->fail(RD_KAFKA_RESP_ERR__TIMED_OUT, "read topic " + name_);
      }
      fetched_ = {};
      fetched_from_ = *fetcher_->position(part);
      Result<Fetched> more = fetcher_->read(small_fetch_bytes, 1s);
      if (!more && more.error().cause == Cause::history_lost) {
        fetcher_->move_to({});
        return std::nullopt;
      }
      LC_ASSIGN(fetched_, std::move(more));
    }
    const auto found =
        std::ranges::lower_bound(fetched_.messages, place.offset, {}, &Message::offset);
    if (found == fetched_.messages.end() || found->offset != place.offset) return std::nullopt;
    return *found;
  }

 private:
  struct Pass {
    std::string topic_id;
    std::int32_t partitions = 0;
    KeyPlaces places;
    std::unique_ptr<KafkaCursor> cursor;
    /// No tombstone that it still needs was written before this.
    WallTime whole_at = wall_time();
    bool was_whole = false;
  };

  Result<> start_over(const kafka::Description& topic) {
    pass_.reset();
    fetched_ = {};
    fetcher_.reset();
    Offsets starts;
    for (const Part& part : topic.parts()) starts[part] = 0;
    LC_ASSIGN(KeyPlaces places, KeyPlaces::create(name_));
    LC_ASSIGN(auto cursor, KafkaCursor::open(access_, starts));
    pass_.emplace(topic.id, topic.partitions, std::move(places), std::move(cursor));
    return {};
  }

  Result<bool> read_up_to(const Offsets& ends, Duration slice) {
    const Instant deadline = kafka::now() + slice;
    while (!pass_->cursor->has_reached(ends)) {
      Result<Fetched> read = pass_->cursor->read(mebibyte, deadline - kafka::now());
      if (!read && read.error().cause == Cause::history_lost) {
        pass_.reset();
        return false;
      }
      LC_ASSIGN(const Fetched fetched, std::move(read));
      LC_TRY(ending_pass_on_error(pass_->places.add(fetched.messages, log_)));
      if (kafka::now() >= deadline) break;
    }
    return pass_->cursor->has_reached(ends);
  }

  template <class T>
  Result<T> ending_pass_on_error(Result<T> result) {
    if (!result) pass_.reset();
    return result;
  }

  [[nodiscard]] Failure not_read() const {
    return retry("the keys of topic " + name_ + " must be read again");
  }

  KafkaAccess access_;
  std::shared_ptr<const kafka::Client> admin_;
  std::string name_;
  LogConfig log_;
  std::optional<Pass> pass_;
  std::unique_ptr<KafkaCursor> fetcher_;
  Fetched fetched_;  ///< All that the topic has from `fetched_from_` to the fetcher's position.
  std::int64_t fetched_from_ = 0;
};

}  // namespace

std::unique_ptr<TopicIndex> make_topic_index(const KafkaAccess& access,
                                             std::shared_ptr<const kafka::Client> admin,
                                             const Topic& topic) {
  return std::make_unique<KafkaIndex>(access, std::move(admin), topic);
}

}  // namespace leafcutter
