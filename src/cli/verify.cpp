#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"
#include "bson/extended_json.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "cli/progress_display.h"
#include "cli/supervisor.h"
#include "cli/worker_ports.h"
#include "engine/verifier.h"
#include "worker/verifier.h"

namespace leafcutter::cli {
namespace {

bool differs(const Verdict& verdict) {
  return verdict.missing + verdict.extra + verdict.different > 0;
}

/// Prints differences as they are found, and the totals at the end.
class Report {
 public:
  Report(const Config& config, bool json) : config_(config), json_(json) {}

  void add(const Difference& difference) {
    constexpr std::size_t most_lines = 100;
    constexpr std::size_t most_paths = 20;
    constexpr std::array kinds{"missing", "extra", "different", "refused"};
    const char* kind = kinds.at(static_cast<std::size_t>(difference.kind));
    const std::string& sink = config_.sinks[difference.binding->sink].name;
    const std::string collection = difference.binding->route.source.text();
    const std::string id = bson::to_extended_json(difference.id.view());
    std::vector<std::string> paths;
    for (const std::string& path : difference.paths) {
      if (paths.size() == most_paths) break;
      const std::string shown = path.empty() ? "(whole document)" : path;
      paths.push_back(json_ ? json_string(shown) : shown);
    }
    if (json_) {
      differences_.add(fmt::format(
          R"({{"sink": {}, "collection": {}, "id": {}, "kind": "{}", "paths": [{}]}})",
          json_string(sink), json_string(collection), id, kind, fmt::join(paths, ", ")));
    } else if (++lines_ <= most_lines) {
      fmt::println("{}",
                   printable(fmt::format("{}: {} in {}, _id {}{}{}", kind, collection, sink, id,
                                         paths.empty() ? "" : ", at ", fmt::join(paths, ", "))));
    } else if (lines_ == most_lines + 1) {
      fmt::println("... and more; --json lists them all");
    }
  }

  void finish(std::span<const Verdict> verdicts) {
    if (json_) return finish_json(verdicts);
    std::vector<std::vector<std::string>> rows{
        {"SINK", "COLLECTION", "DOCUMENTS", "MISSING", "EXTRA", "DIFFERENT", "RESULT"}};
    for (const Verdict& each : verdicts) {
      const std::string result = differs(each) ? "differs" : "equal";
      rows.push_back({each.sink, each.collection.text(), fmt::to_string(each.documents),
                      fmt::to_string(each.missing), fmt::to_string(each.extra),
                      fmt::to_string(each.different),
                      each.skipped.empty() ? result : "skipped: " + each.skipped});
    }
    print_table(rows);
  }

 private:
  void finish_json(std::span<const Verdict> verdicts) {
    differences_.close();
    JsonList totals(R"(, "collections": [)");
    for (const Verdict& each : verdicts) {
      totals.add(fmt::format(
          R"({{"sink": {}, "collection": {}, "documents": {}, "missing": {}, "extra": {}, )"
          R"("different": {}, "skipped": {}}})",
          json_string(each.sink), json_string(each.collection.text()), each.documents, each.missing,
          each.extra, each.different, each.skipped.empty() ? "null" : json_string(each.skipped)));
    }
    totals.close();
    fmt::println("}}");
  }

  const Config& config_;
  bool json_;
  JsonList differences_{R"({"differences": [)"};
  std::size_t lines_ = 0;
};

Result<> ask_for_repair(const Outflow& wiring, std::span<const Difference> differences) {
  const WallTime now = wiring.scheduler.wall_time();
  std::vector<ParkedKey> keys;
  for (const Difference& each : differences) {
    keys.push_back({.sink = wiring.config.sinks[each.binding->sink].name,
                    .collection = each.binding->route.source,
                    .id = each.id,
                    .why = Parking::repair,
                    .since = now,
                    .due = now});
  }
  return wiring.store.park(keys);
}

template <class Ports>
Result<std::vector<Verdict>> compare_through(const Ports& wiring, bool repair, Report& report) {
  ProgressDisplay display;
  return verify(
      wiring,
      [&](std::span<const Difference> differences) {
        display.show(std::nullopt);
        for (const Difference& difference : differences) report.add(difference);
        return repair ? ask_for_repair(wiring, differences) : Result<>();
      },
      [&](const std::optional<Progress>& progress) { display.show(progress); });
}

Result<std::vector<Verdict>> compare(const Config& config, Store& store, bool repair,
                                     Report& report) {
  if (config.source.kafka) {
    LC_ASSIGN(const auto topics, open_topics(config));
    ThreadScheduler clock;
    return compare_through(wire(config, *topics, store, clock, patience_of_commands), repair,
                           report);
  }
  ThreadScheduler clock;
  LC_ASSIGN(const auto source, open_source(config, {clock, patience_of_commands}));
  ThreadScheduler scheduler;
  return compare_through(wire(config, *source, store, scheduler, patience_of_commands), repair,
                         report);
}

void add_up(std::vector<Verdict>& totals, const std::vector<Verdict>& more) {
  for (const Verdict& each : more) {
    const auto total = std::ranges::find_if(totals, [&](const Verdict& known) {
      return known.sink == each.sink && known.collection == each.collection;
    });
    if (total == totals.end()) {
      totals.push_back(each);
      continue;
    }
    total->documents += each.documents;
    total->missing += each.missing;
    total->extra += each.extra;
    total->different += each.different;
    if (total->skipped.empty()) total->skipped = each.skipped;
  }
}

/// For a partition in which differences were found.
Result<Exit> conclude(const Config& config, bool repair) {
  LC_ASSIGN(const auto store, open_store(config));
  if (repair) {
    LC_TRY(settle_parked_keys(config, *store));
    return judge_rejects(config, *store);
  }
  LC_ASSIGN(const bool is_served, is_running(config, *store));
  log::warning("the copy differs from the source{}{}; verify --repair mends it",
               config.partition.is_whole() ? "" : " in " + title_of(config),
               is_served ? "" : ", and no process is running to keep it in step");
  return Exit::not_whole;
}

}  // namespace

Result<Exit> verify(const Config& config, bool repair, bool json) {
  LC_ASSIGN(const std::vector<Config> partitions, chosen_partitions(config));
  Report report(config, json);
  std::vector<Verdict> totals;
  std::vector<const Config*> differing;
  for (const Config& each : partitions) {
    LC_ASSIGN(const auto store, open_store(each));
    // What the stream or a resync can mend needs no repair key by key.
    if (repair) LC_TRY(run_once_unless_running(each));
    LC_ASSIGN(const auto verdicts, compare(each, *store, repair, report));
    add_up(totals, verdicts);
    if (std::ranges::any_of(verdicts, differs)) differing.push_back(&each);
  }
  report.finish(totals);
  Exit worst = Exit::done;
  for (const Config* each : differing) {
    LC_ASSIGN(const Exit exit, conclude(*each, repair));
    worst = std::max(worst, exit);
  }
  if (!differing.empty() && worst == Exit::done) log::info("every difference is repaired");
  return worst;
}

}  // namespace leafcutter::cli
