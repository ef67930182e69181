#pragma once

#include <cstdint>
#include <cstdlib>
#include <optional>
#include <ranges>
#include <string>

#include "base/log.h"

namespace leafcutter::simulation {

[[nodiscard]] inline std::optional<std::uint64_t> number_from_environment(const char* name) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return text == nullptr ? std::nullopt : std::optional(std::stoull(text));
}

/// The seeds for a test that usually runs `count`, and the level of logs to go with them.
/// SIMULATION_SEED=N replays one and tells its story; SIMULATION_SCALE=N runs N times as many.
[[nodiscard]] inline auto seeds(std::uint64_t count) {
  const std::optional<std::uint64_t> only = number_from_environment("SIMULATION_SEED");
  log::set_level(only ? log::Level::debug : log::Level::off);
  if (only) return std::views::iota(*only, *only + 1);
#ifndef __OPTIMIZE__
  count = count / 50 + 1;
#endif
  return std::views::iota(std::uint64_t{0},
                          count * number_from_environment("SIMULATION_SCALE").value_or(1));
}

[[nodiscard]] inline std::string how_to_replay(std::uint64_t seed) {
  return "; replay this test with SIMULATION_SEED=" + std::to_string(seed);
}

}  // namespace leafcutter::simulation
