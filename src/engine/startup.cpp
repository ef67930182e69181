#include "engine/startup.h"

#include <algorithm>

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

Result<Position> first_position(const Wiring& wiring, const Persistence& persist,
                                const Survey& found) {
  const SourceConfig& source = wiring.config.source;
  if (source.starts_now) {
    const auto earlier = std::ranges::find_if(found.stored, &std::optional<Checkpoint>::has_value);
    return earlier == found.stored.end() ? Position::after(found.time) : (*earlier)->position;
  }
  Position position = *source.starts_at;
  if (!position.token.empty()) {
    // Events of several shards can share the stem, and to repeat them is safe.
    position.token =
        std::string(token_stem(position.token)) + (found.deployment.sharded ? "" : "~");
  }
  if (position.time.wall_time() > wiring.scheduler.wall_time() && position.time > found.time) {
    return source.start_location.refuse("start is in the future", "give an earlier time, or now");
  }
  // An idle source's clock stands at its last write.
  if (position.time > found.time) return Position::after(found.time);
  const auto stream = wiring.source.stream(position.time);
  const auto probe = persist(source_subject, [&] { return stream->read(1, 1ms); });
  if (probe) return position;
  if (probe.error().cause != Cause::history_lost) return Failure(probe.error());
  return source.start_location.refuse("the oplog no longer reaches back to start",
                                      "use start: copy");
}

/// Saved for every sink at once, so that one which is down today still begins there.
Result<> fix_first_position(const Wiring& wiring, const Persistence& persist, Survey& found) {
  const auto has_run = [](const std::optional<Checkpoint>& stored) {
    return stored && !stored->is_provisional;
  };
  if (wiring.config.source.copies() || std::ranges::any_of(found.stored, has_run)) return {};
  Checkpoint first{.deployment = found.deployment.id, .is_provisional = true};
  LC_ASSIGN(first.position, first_position(wiring, persist, found));
  for (const SinkConfig& sink : wiring.config.sinks) {
    LC_TRY(persist(store_subject, [&] { return wiring.store.save(sink.name, encode(first)); }));
  }
  std::ranges::fill(found.stored, first);
  return {};
}

}  // namespace

Result<Start> start_up(const Wiring& wiring, const Persistence& persist) {
  LC_ASSIGN(Survey found, survey(wiring, persist));
  LC_TRY(check_file(wiring, persist, found));
  LC_TRY(fix_first_position(wiring, persist, found));
  LC_ASSIGN(auto paused, persist(store_subject, [&] { return wiring.store.paused_sinks(); }));
  return Start{std::make_shared<const Survey>(std::move(found)), std::move(paused)};
}

}  // namespace leafcutter
