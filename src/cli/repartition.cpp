#include "cli/repartition.h"

#include <fmt/format.h>

#include <thread>

#include "base/log.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "engine/handover.h"
#include "engine/survey.h"
#include "state/division.h"
#include "state/registry.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;
using Stores = std::vector<std::unique_ptr<Store>>;

/// What every new partition starts from.
struct Legacy {
  std::map<std::string, Checkpoint> checkpoints;  ///< By sink.
  std::set<std::string> paused;
  std::uint64_t epoch = 0;
};

Result<Stores> lock_former(const Config& config, std::int32_t count) {
  Stores stores;
  for (std::int32_t number = 1; number <= count; ++number) {
    LC_ASSIGN(stores.emplace_back(), open_store(config, {number, count}));
    LC_ASSIGN(const bool is_ours, stores.back()->try_lock());
    if (is_ours) continue;
    return halt(fmt::format("{} is running {}, so it cannot run {}", config.name, manner_of(count),
                            manner_of(config.partition.count)),
                "correct --partition, or stop all its processes to change their number");
  }
  return stores;
}

/// A partition on another machine has another file, and its checkpoints in this one never move.
Result<std::vector<Store*>> those_in_use(const Config& config, const Stores& former) {
  std::vector<Store*> all;
  std::vector<Store*> present;
  for (const auto& store : former) {
    all.push_back(store.get());
    if (config.state.type != StoreType::sqlite) continue;
    LC_ASSIGN(const std::int32_t noted, load_partition_count(*store));
    if (noted == std::ssize(former)) present.push_back(store.get());
  }
  return present.empty() ? all : present;
}

Result<Legacy> gather(const Config& config, const Stores& former) {
  Legacy legacy;
  for (const auto& store : former) {
    LC_ASSIGN(const std::uint64_t epoch, store->raise_epoch(0));
    legacy.epoch = std::max(legacy.epoch, epoch);
    LC_ASSIGN(auto paused, store->paused_sinks());
    legacy.paused.merge(paused);
  }
  LC_ASSIGN(const std::vector<Store*> in_use, those_in_use(config, former));
  for (const SinkConfig& sink : config.sinks) {
    std::vector<Checkpoint> saved;
    for (Store* store : in_use) {
      LC_ASSIGN(auto checkpoint, load_checkpoint(*store, sink));
      if (checkpoint) saved.push_back(*std::move(checkpoint));
    }
    if (auto first = hand_over(saved)) legacy.checkpoints[sink.name] = *std::move(first);
  }
  return legacy;
}

/// Else a partition that starts later would have a later "now".
Result<> fix_now(const Config& config, Legacy& legacy) {
  ThreadScheduler clock;
  const Persistence persist{clock, patience_of_commands};
  LC_ASSIGN(const auto source, open_source(config, persist));
  LC_ASSIGN(const auto deployment, persist(source_subject, [&] { return source->identify(); }));
  LC_ASSIGN(const ClusterTime now, persist(source_subject, [&] { return source->now(); }));
  for (const SinkConfig& sink : config.sinks) {
    legacy.checkpoints[sink.name] = {
        .deployment = deployment.id, .position = Position::after(now), .is_provisional = true};
  }
  return {};
}

Result<> bequeath(const Config& config, const Legacy& legacy, Store& heir) {
  // So that a key's stamps keep rising as it moves to another partition.
  LC_TRY(heir.raise_epoch(legacy.epoch));
  for (const auto& [sink, checkpoint] : legacy.checkpoints) {
    LC_ASSIGN(const std::vector<Record> own, heir.load(sink));
    // Where a first run is to begin says nothing to a partition that has run.
    if (!checkpoint.is_provisional || own.empty()) LC_TRY(heir.save(sink, encode(checkpoint)));
  }
  LC_ASSIGN(const auto paused, heir.paused_sinks());
  for (const SinkConfig& sink : config.sinks) {
    const bool is_paused = legacy.paused.contains(sink.name);
    if (is_paused != paused.contains(sink.name)) LC_TRY(heir.set_paused(sink.name, is_paused));
  }
  return {};
}

/// The number is saved last, so a crash leaves the former partitions as they were.
Result<> change_count(const Config& config, std::int32_t former_count, Store& whole, Store& turn) {
  const std::int32_t count = config.partition.count;
  LC_ASSIGN(const Stores former, lock_former(config, former_count));
  LC_ASSIGN(Legacy legacy, gather(config, former));
  if (!legacy.checkpoints.empty()) {
    log::warning("{} ran {}, and runs {} from now on", config.name, manner_of(former_count),
                 manner_of(count));
  } else if (config.source.starts_now) {
    LC_TRY(fix_now(config, legacy));
  }
  for (std::int32_t number = 1; number <= count; ++number) {
    LC_ASSIGN(const auto heir, open_store(config, {number, count}));
    // Fails if this process was frozen, and another has done the work and is running by now.
    LC_TRY(turn.try_lock());
    LC_TRY(bequeath(config, legacy, *heir));
  }
  LC_TRY(turn.try_lock());
  return save_partition_count(whole, count);
}

}  // namespace

Result<> check_partition_count(const Config& config) {
  LC_ASSIGN(const auto whole, open_store(config, Partition()));
  LC_ASSIGN(const std::int32_t count, load_partition_count(*whole));
  if (count == config.partition.count) return {};
  return halt(fmt::format("{} runs {} by now", config.name, manner_of(count)),
              "correct --partition");
}

Result<> repartition(const Config& config) {
  LC_ASSIGN(const auto whole, open_store(config, Partition()));
  // The new partitions usually start together, and one of them does the work.
  std::unique_ptr<Store> turn;
  for (bool is_our_turn = false;;) {
    LC_ASSIGN(const std::int32_t count, load_partition_count(*whole));
    if (count == config.partition.count) return {};
    if (is_our_turn) return change_count(config, count, *whole, *turn);
    if (!turn) {
      LC_ASSIGN(turn, open_state(config.state, config.name + "@change"));
    }
    LC_ASSIGN(is_our_turn, turn->try_lock());
    if (!is_our_turn) std::this_thread::sleep_for(50ms);
  }
}

}  // namespace leafcutter::cli
