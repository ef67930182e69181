#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "engine/activity.h"
#include "engine/book.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Where checkpoints go.
struct CheckpointKeeper {
  std::string subject;
  std::function<Result<>(const CheckpointUpdate&)> save;  ///< It blocks.
  GiveUp give_up;
};

/// Saves one sink's checkpoint, beside delivery and never in its way.
class CheckpointSaver {
 public:
  CheckpointSaver(const Outflow& wiring, const SinkConfig& settings, CheckpointKeeper keeper);

  /// All that `changes` cover is durable in the sink.
  void add(BookChanges changes);
  /// Unless it is `urgent`, a mere move of the position waits a little for the next.
  void pump(bool urgent);

  [[nodiscard]] bool is_busy() const { return !unsaved_.empty() && !saving_.has_given_up(); }
  [[nodiscard]] std::uint64_t saved_version() const { return saved_version_; }

 private:
  const Outflow& wiring_;
  const SinkConfig& settings_;
  const CheckpointKeeper keeper_;
  Activity saving_;
  std::map<std::string, std::string> unsaved_;
  std::vector<std::string> news_;
  std::uint64_t added_version_ = 0;
  std::uint64_t pressing_version_ = 0;
  std::uint64_t saved_version_ = 0;
  Instant next_save_;
};

}  // namespace leafcutter
