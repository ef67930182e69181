#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "cli/commands.h"
#include "ports/store.h"

namespace leafcutter::cli {

/// From the text of `--partition`.
[[nodiscard]] Result<Partition> parse_partition(std::string_view text);

/// The file as one partition reads it: a log's reader must be able to tell whose `drop` or `resync`
/// it gets, so each has JSON Lines files of its own, and names itself to a webhook.
[[nodiscard]] Config in_partition(Config whole, Partition partition);

/// For messages: "shop", or "partition 2/4 of shop".
[[nodiscard]] std::string title_of(const Config& config);

/// For messages: "as a whole", or "in 4 partitions".
[[nodiscard]] std::string manner_of(std::int32_t count);

/// Lets the other commands know that this partition keeps its state in this store.
[[nodiscard]] Result<> note_presence(const Config& config, Store& store);

/// The file, for each partition that a command other than `run` is about: the one on the command
/// line, or else all that the pipeline runs in. A pipeline without partitions has one.
[[nodiscard]] Result<std::vector<Config>> chosen_partitions(const Config& config);
[[nodiscard]] Result<std::vector<std::unique_ptr<Store>>> open_chosen_stores(const Config& config);

/// Gives the worst exit, or the first error.
[[nodiscard]] Result<Exit> for_each_partition(
    const Config& config, const std::function<Result<Exit>(const Config&)>& command);

}  // namespace leafcutter::cli
