#include "engine/recheck.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "bson/identity.h"
#include "engine/survey.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

bool is_caught_up(const Checkpoint& checkpoint, ClusterTime time) {
  return checkpoint.position.covers(time) &&
         std::ranges::all_of(checkpoint.collections,
                             [](const auto& entry) { return entry.second.is_whole(); });
}

Result<std::vector<Difference>> compare_again(const Wiring& wiring, const Persistence& persist,
                                              const SinkConfig& sink, TargetReader& target,
                                              const std::vector<Difference>& suspects,
                                              ClusterTime time) {
  std::map<BindingRef, std::unordered_set<bson::Value, bson::IdHash, bson::SameId>> by_collection;
  for (const Difference& suspect : suspects)
    by_collection[suspect.binding].insert(suspect.id.view());
  std::vector<Difference> differences;
  for (const auto& [binding, keys] : by_collection) {
    const Comparison comparison{wiring.source, target, binding, time};
    const std::vector ids(keys.begin(), keys.end());
    LC_ASSIGN(auto found, persist(subject_of(sink),
                                  [&] { return unless_replaced(comparison.compare_keys(ids)); }));
    if (binding->uuid.empty()) {
      // It may have been created since the collections were listed.
      LC_ASSIGN(const auto created, persist(source_subject, [&] {
                  return wiring.source.describe(binding->route.source);
                }));
      if (created && !created->uuid.empty()) continue;
    }
    if (found) std::ranges::move(found->differences, std::back_inserter(differences));
  }
  return differences;
}

Result<> forget_those_written(const Wiring& wiring, const Persistence& persist, ClusterTime since,
                              std::vector<Difference>& differences) {
  LC_ASSIGN(const ClusterTime until, persist(source_subject, [&] { return wiring.source.now(); }));
  std::unordered_multimap<bson::Value, Difference*, bson::IdHash, bson::SameId> by_id;
  for (Difference& difference : differences) by_id.emplace(difference.id.view(), &difference);
  const auto forget_in = [](Difference& difference, NameView name) {
    if (difference.binding && difference.binding->route.source == name.owned()) {
      difference.binding = nullptr;
    }
  };

  const auto stream = wiring.source.stream(since);
  for (Position position = Position::after(since); !position.covers(until);) {
    LC_ASSIGN(const EventBatch batch,
              persist(source_subject, [&] { return stream->read(1000, 50ms); }));
    position.advance_to(batch.end);
    for (const Event& event : batch.events) {
      if (event.time <= since || event.operation == Operation::create_indexes) continue;
      if (event.id) {
        const auto [first, last] = by_id.equal_range(event.id);
        for (auto each = first; each != last; ++each) forget_in(*each->second, event.name);
        continue;
      }
      for (Difference& difference : differences) {
        forget_in(difference, event.name);
        forget_in(difference, event.new_name);
      }
    }
  }
  std::erase_if(differences, [](const Difference& each) { return !each.binding; });
  return {};
}

}  // namespace

Result<> await_delivery(const Wiring& wiring, const SinkConfig& sink, ClusterTime time) {
  Clock& clock = wiring.scheduler;
  std::optional<Checkpoint> last;
  for (Instant moved = clock.now();; clock.sleep(50ms)) {
    LC_ASSIGN(const bool is_running, wiring.store.is_locked());
    LC_ASSIGN(const auto paused, wiring.store.paused_sinks());
    if (!is_running || paused.contains(sink.name)) return {};
    LC_ASSIGN(auto saved, load_checkpoint(wiring.store, sink));
    if (saved && is_caught_up(*saved, time)) return {};
    if (saved != last) moved = clock.now();
    last = std::move(saved);
    if (clock.now() - moved > 1min) {
      return halt(fmt::format("sink {} is behind, and has not moved for a minute", sink.name),
                  "see the log of the running process");
    }
  }
}

Result<std::vector<Difference>> recheck(const Wiring& wiring, const Persistence& persist,
                                        const SinkConfig& sink, TargetReader& target,
                                        std::vector<Difference> suspects) {
  if (suspects.empty()) return suspects;
  LC_ASSIGN(const ClusterTime time, persist(source_subject, [&] { return wiring.source.now(); }));
  LC_TRY(await_delivery(wiring, sink, time));
  LC_ASSIGN(auto differences, compare_again(wiring, persist, sink, target, suspects, time));
  LC_ASSIGN(const bool is_running, wiring.store.is_locked());
  if (is_running && !differences.empty()) {
    LC_TRY(forget_those_written(wiring, persist, time, differences));
  }
  return differences;
}

}  // namespace leafcutter
