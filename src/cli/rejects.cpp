#include <fmt/chrono.h>
#include <fmt/format.h>

#include "base/log.h"
#include "bson/extended_json.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "cli/supervisor.h"

namespace leafcutter::cli {
namespace {

using Visit = std::function<Result<>(std::span<ParkedKey>)>;

Result<> for_each_page_of_rejects(const Config& config, Store& store, const Visit& visit) {
  constexpr std::size_t keys_per_page = 5000;
  for (const SinkConfig& sink : config.sinks) {
    for (std::int64_t after = 0;;) {
      LC_ASSIGN(auto keys, store.parked(sink.name, after, keys_per_page));
      if (keys.empty()) break;
      after = keys.back().number;
      std::erase_if(keys, [](const ParkedKey& key) {
        return key.why != Parking::refused && key.why != Parking::conflict;
      });
      if (!keys.empty()) LC_TRY(visit(keys));
    }
  }
  return {};
}

Result<Exit> retry_in_partition(const Config& config) {
  LC_ASSIGN(const auto store, open_store(config));
  const WallTime now = ThreadScheduler().wall_time();
  LC_TRY(for_each_page_of_rejects(config, *store, [&](std::span<ParkedKey> keys) {
    for (ParkedKey& key : keys) {
      // As a reject that is due, each counts as pending until it has been written or refused again.
      key.why = Parking::refused;
      key.due = now;
    }
    return store->park(keys);
  }));
  LC_TRY(settle_parked_keys(config, *store));
  LC_ASSIGN(const Exit exit, judge_rejects(config, *store));
  if (exit == Exit::done) log::info("no document is parked");
  return exit;
}

}  // namespace

Result<Exit> list_rejects(const Config& config, bool json) {
  LC_ASSIGN(const auto stores, open_chosen_stores(config));
  JsonList list;
  bool has_any = false;
  const Visit print = [&](std::span<const ParkedKey> keys) -> Result<> {
    has_any = true;
    std::vector<std::vector<std::string>> rows{{"SINK", "COLLECTION", "_ID", "SINCE", "REASON"}};
    for (const ParkedKey& key : keys) {
      const std::string id = bson::to_extended_json(key.id.view());
      const std::string since = fmt::format("{:%FT%T}Z", key.since);
      if (json) {
        list.add(fmt::format(
            R"({{"sink": {}, "collection": {}, "id": {}, "since": "{}", "reason": {}}})",
            json_string(key.sink), json_string(key.collection.text()), id, since,
            json_string(key.reason)));
      } else {
        rows.push_back({key.sink, key.collection.text(), id, since, key.reason});
      }
    }
    if (!json) print_table(rows);
    return {};
  };
  for (const auto& store : stores) LC_TRY(for_each_page_of_rejects(config, *store, print));
  if (json) {
    list.close();
    fmt::println("");
  } else if (!has_any) {
    log::info("no document is parked");
  }
  return Exit::done;
}

Result<Exit> retry_rejects(const Config& config) {
  return for_each_partition(config, retry_in_partition);
}

}  // namespace leafcutter::cli
