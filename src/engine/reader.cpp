#include "engine/reader.h"

#include "base/log.h"

namespace leafcutter {

using namespace std::chrono_literals;

Reader::Reader(const Wiring& wiring, Sequencer& sequencer, const MemoryBudget& budget, bool polls,
               const GiveUp& give_up)
    : wiring_(wiring),
      sequencer_(sequencer),
      budget_(budget),
      polls_(polls),
      stream_(wiring.source.stream(sequencer.position().time)),
      reading_(wiring.scheduler, wiring.patience, source_subject, give_up),
      sizer_(budget.reply_bytes()) {}

void Reader::pump() {
  if (is_stopped_ || !reading_.is_ready() || !budget_.admits_stream() ||
      wiring_.scheduler.now() < next_read_) {
    return;
  }
  const std::size_t limit = std::min<std::size_t>(wiring_.config.source.batch, sizer_.count());
  reading_.start(
      [stream = stream_, limit, wait = polls_ ? 5ms : 500ms] { return stream->read(limit, wait); },
      [this](EventBatch batch) { receive(std::move(batch)); });
}

void Reader::receive(EventBatch batch) {
  if (is_stopped_) return;
  if (polls_ && batch.events.empty() && has_read_) next_read_ = wiring_.scheduler.now() + 50ms;
  if (!std::exchange(has_read_, true)) log::info("following changes");
  sizer_.observe(batch.buffers.bytes, batch.events.size());
  sequencer_.admit(std::move(batch));
}

}  // namespace leafcutter
