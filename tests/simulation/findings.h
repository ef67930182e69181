#pragma once

#include <set>
#include <string>

#include "engine/verifier.h"
#include "simulation/process.h"

namespace leafcutter::simulation {

using Findings = std::set<std::string>;

[[nodiscard]] inline std::string finding(const std::string& sink, Name name, Key key, Mismatch kind,
                                         const std::vector<std::string>& paths = {}) {
  constexpr std::array kinds{"missing", "extra", "different", "refused"};
  std::string text = fmt::format("{} {}/{} {}", sink, names[name].collection, key,
                                 kinds.at(static_cast<std::size_t>(kind)));
  for (const std::string& path : paths) text += ' ' + path;
  return text;
}

/// What the real verify() reports, less the keys that are known to be parked.
[[nodiscard]] inline Findings run_verify(Site& site, std::unique_ptr<Scheduler> scheduler) {
  Process process(site, std::move(scheduler));
  Findings findings;
  const auto collect = [&](std::span<const Difference> differences) -> Result<> {
    for (const auto& [binding, id, kind, paths] : differences) {
      const std::string& sink = process.config.sinks[binding->sink].name;
      const Name name = name_of(binding->route.source);
      if (site.state.find({sink, name, key_of(id.view()), false}) != nullptr) continue;
      findings.insert(finding(sink, name, key_of(id.view()), kind, paths));
    }
    return {};
  };
  const auto verdicts = verify(process.wiring, collect, [](const std::optional<Progress>&) {});
  if (!verdicts) findings.insert(verdicts.error().text());
  return findings;
}

}  // namespace leafcutter::simulation
