#include "engine/reader.h"

namespace leafcutter {

using namespace std::chrono_literals;

Reader::Reader(const Wiring& wiring, bool polls, const GiveUp& give_up)
    : wiring_(wiring),
      polls_(polls),
      reading_(wiring.scheduler, wiring.patience, source_subject, give_up),
      sizer_(MemoryBudget(wiring.config.memory).reply_bytes()) {}

bool Reader::is_ready() const {
  return reading_.is_ready() && wiring_.scheduler.now() >= next_read_;
}

void Reader::open_at(ClusterTime time) {
  if (!former_) former_ = std::move(stream_);
  stream_ = wiring_.source.stream(time);
  position_ = {time};
  has_read_ = false;
}

void Reader::read(std::size_t aim_bytes, Receive receive) {
  sizer_.aim_at(aim_bytes);
  const std::size_t limit = std::min<std::size_t>(wiring_.config.source.batch, sizer_.count());
  reading_.start(
      [stream = stream_, former = std::move(former_), limit,
       wait = polls_ ? 5ms : 500ms]() mutable -> Result<std::shared_ptr<const EventBatch>> {
        former.reset();
        auto batch = stream->read(limit, wait);
        if (batch) return std::make_shared<const EventBatch>(*std::move(batch));
        if (batch.error().cause == Cause::history_lost) return nullptr;
        return Failure(std::move(batch).error());
      },
      [this, then = std::move(receive)](const std::shared_ptr<const EventBatch>& batch) {
        const Position from = position_;
        if (batch) {
          if (polls_ && batch->events.empty() && has_read_) {
            next_read_ = wiring_.scheduler.now() + 50ms;
          }
          has_read_ = true;
          sizer_.observe(batch->buffers.bytes, batch->events.size());
          position_.advance_to(batch->end);
        } else {
          close();
        }
        then(from, batch);
      });
}

void Reader::close() {
  reading_.start(
      [stream = std::move(stream_), former = std::move(former_)]() mutable -> Result<> {
        stream.reset();
        former.reset();
        return {};
      },
      [] {});
}

}  // namespace leafcutter
