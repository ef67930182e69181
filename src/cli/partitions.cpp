#include "cli/partitions.h"

#include <fmt/format.h>

#include <charconv>

#include "base/log.h"
#include "cli/ports.h"
#include "sinks/jsonl/jsonl_sink.h"
#include "state/division.h"

namespace leafcutter::cli {
namespace {

/// 0 unless all of the text is a number.
std::int32_t number_in(std::string_view text) {
  std::int32_t number = 0;
  return std::from_chars(text.begin(), text.end(), number).ptr == text.end() ? number : 0;
}

/// On another machine it has another file: nothing entered here would reach it, and to run it here
/// would take its keys from it.
Result<bool> may_run_elsewhere(const Config& config) {
  if (config.state.type != StoreType::sqlite) return false;
  LC_ASSIGN(const auto store, open_store(config));
  LC_ASSIGN(const std::int32_t noted, load_partition_count(*store));
  return noted != config.partition.count;
}

}  // namespace

Result<Partition> parse_partition(std::string_view text) {
  const std::size_t slash = text.find('/');
  const Partition partition{number_in(text.substr(0, slash)), number_in(text.substr(slash + 1))};
  if (slash == std::string_view::npos || partition.number < 1 ||
      partition.number > partition.count || partition.count > most_partitions) {
    return bad_input(
        fmt::format("--partition takes k/N, with k from 1 to N and N at most {}", most_partitions),
        "the second of four is 2/4");
  }
  return partition;
}

Config in_partition(Config whole, Partition partition) {
  whole.partition = partition;
  if (partition.is_whole()) return whole;
  for (SinkConfig& sink : whole.sinks) {
    if (auto* lines = std::get_if<JsonLinesSinkConfig>(&sink.type)) {
      if (jsonl::is_stream(lines->path)) continue;
      lines->path.replace_extension(partition.label() + lines->path.extension().string());
    } else if (auto* webhook = std::get_if<WebhookSinkConfig>(&sink.type)) {
      webhook->headers.emplace_back("leafcutter-partition",
                                    fmt::format("{}/{}", partition.number, partition.count));
    }
  }
  return whole;
}

std::string title_of(const Config& config) {
  const auto [number, count] = config.partition;
  return count == 1 ? config.name
                    : fmt::format("partition {}/{} of {}", number, count, config.name);
}

std::string manner_of(std::int32_t count) {
  return count == 1 ? "as a whole" : fmt::format("in {} partitions", count);
}

Result<> note_presence(const Config& config, Store& store) {
  if (config.state.type != StoreType::sqlite || config.partition.is_whole()) return {};
  return save_partition_count(store, config.partition.count);
}

Result<std::vector<Config>> chosen_partitions(const Config& config) {
  LC_ASSIGN(const auto whole, open_store(config, Partition()));
  LC_ASSIGN(const std::int32_t count, load_partition_count(*whole));
  if (count == config.partition.count) return std::vector{config};
  if (!config.partition.is_whole()) {
    return bad_input(fmt::format("{} runs {}, and not {}", config.name, manner_of(count),
                                 manner_of(config.partition.count)),
                     "leave --partition out; only run changes their number");
  }
  std::vector<Config> chosen;
  for (std::int32_t number = 1; number <= count; ++number) {
    const Config& each = chosen.emplace_back(in_partition(config, {number, count}));
    LC_ASSIGN(const bool is_unknown, may_run_elsewhere(each));
    if (is_unknown) {
      return halt(fmt::format("{} has never run with the state in {}, and may be running elsewhere",
                              title_of(each), config.state.shown()),
                  "give the command --partition, where that partition has its state");
    }
  }
  return chosen;
}

Result<std::vector<std::unique_ptr<Store>>> open_chosen_stores(const Config& config) {
  LC_ASSIGN(const std::vector<Config> partitions, chosen_partitions(config));
  std::vector<std::unique_ptr<Store>> stores;
  for (const Config& each : partitions) {
    LC_ASSIGN(stores.emplace_back(), open_store(each));
  }
  return stores;
}

Result<Exit> for_each_partition(const Config& config,
                                const std::function<Result<Exit>(const Config&)>& command) {
  LC_ASSIGN(const std::vector<Config> partitions, chosen_partitions(config));
  Exit worst = Exit::done;
  for (const Config& each : partitions) {
    if (partitions.size() > 1) log::info("{}:", title_of(each));
    LC_ASSIGN(const Exit exit, command(each));
    worst = std::max(worst, exit);
  }
  return worst;
}

}  // namespace leafcutter::cli
