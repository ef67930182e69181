#include "engine/checkpoint_saver.h"

#include "base/log.h"

namespace leafcutter {

CheckpointSaver::CheckpointSaver(const Outflow& wiring, const SinkConfig& settings,
                                 CheckpointKeeper keeper)
    : wiring_(wiring),
      settings_(settings),
      keeper_(std::move(keeper)),
      saving_(wiring.scheduler, wiring.patience, keeper_.subject, keeper_.give_up) {}

void CheckpointSaver::add(BookChanges changes) {
  for (Record& record : changes.update.records) unsaved_[record.key] = std::move(record.value);
  news_.insert(news_.end(), changes.news.begin(), changes.news.end());
  added_version_ = changes.version;
  if (changes.is_pressing) pressing_version_ = changes.version;
}

void CheckpointSaver::pump(bool urgent) {
  constexpr Duration between_saves{200};
  const Instant now = wiring_.scheduler.now();
  if (unsaved_.empty() || !saving_.is_ready()) return;
  if (!urgent && saved_version_ >= pressing_version_ && now < next_save_) return;
  next_save_ = now + between_saves;

  auto update = std::make_shared<CheckpointUpdate>();
  for (const auto& [key, value] : unsaved_) update->records.push_back({key, value});
  saving_.start([&save = keeper_.save, update] { return save(*update); },
                [this, update, version = added_version_, told = news_.size()] {
                  for (const Record& record : update->records) {
                    if (unsaved_.at(record.key) == record.value) unsaved_.erase(record.key);
                  }
                  saved_version_ = unsaved_.empty() ? added_version_ : version;
                  for (std::size_t at = 0; at < told; ++at)
                    log::info("sink {}: {}", settings_.name, news_[at]);
                  news_.erase(news_.begin(), news_.begin() + static_cast<std::ptrdiff_t>(told));
                });
}

}  // namespace leafcutter
