#include <fmt/format.h>

#include "cli/commands.h"

namespace leafcutter::cli {

Result<std::vector<const SinkConfig*>> Selection::sinks_of(const Config& config) const {
  std::vector<const SinkConfig*> chosen;
  std::string known;
  for (const SinkConfig& each : config.sinks) {
    if (sink.empty() || each.name == sink) chosen.push_back(&each);
    known += (known.empty() ? "" : ", ") + each.name;
  }
  if (!chosen.empty()) return chosen;
  return bad_input(fmt::format(R"(the file has no sink "{}")", sink), "it has " + known);
}

}  // namespace leafcutter::cli
