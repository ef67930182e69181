#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "config/config.h"

namespace leafcutter::cli {

enum class Exit : std::uint8_t {
  done = 0,
  failed = 1,
  bad_input = 2,
  not_whole = 3,  ///< Finished, but a copy has differences or rejects.
};

/// What a command is about. Empty: all.
struct Selection {
  std::string sink;
  std::string collection;

  /// Refuses a sink that the file does not have.
  [[nodiscard]] Result<std::vector<const SinkConfig*>> sinks_of(const Config& config) const;
};

[[nodiscard]] Result<Exit> run(const Config& config, bool once);
[[nodiscard]] Result<Exit> verify(const Config& config, bool repair, bool json);
[[nodiscard]] Result<Exit> resync(const Config& config, const Selection& selection);
[[nodiscard]] Result<Exit> pause(const Config& config, const Selection& selection);
[[nodiscard]] Result<Exit> resume(const Config& config, const Selection& selection);
[[nodiscard]] Result<Exit> list_rejects(const Config& config, bool json);
[[nodiscard]] Result<Exit> retry_rejects(const Config& config);
[[nodiscard]] Result<Exit> write_dbt_project(const Config& config, const Selection& selection,
                                             const std::string& folder);
/// Needs no file of ours.
[[nodiscard]] Result<Exit> init(const std::string& uri, const std::string& connector_file);

}  // namespace leafcutter::cli
