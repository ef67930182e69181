#include "cli/standby.h"

#include <future>
#include <stop_token>
#include <thread>

#include "base/log.h"
#include "cli/partitions.h"
#include "cli/ports.h"
#include "engine/resync.h"
#include "engine/sink_starter.h"

namespace leafcutter::cli {
namespace {

using namespace std::chrono_literals;

Result<> check_rules(const Wiring& wiring, const Persistence& persist, const Survey& found,
                     std::size_t sink) {
  for (const auto& [name, collection] : found.collections) {
    if (!takes(wiring.config, wiring.config.sinks[sink], name)) continue;
    LC_ASSIGN(const BindingRef binding,
              make_binding(wiring.config, sink, name, collection.uuid, found.time, found.lineage));
    LC_TRY(persist(source_subject, [&] { return check_stages(wiring, found, *binding); }));
  }
  return {};
}

Result<> check_sink(const Wiring& wiring, const Persistence& persist, const Deployment& deployment,
                    std::size_t index) {
  const SinkConfig& settings = wiring.config.sinks[index];
  // The leader has locked the file.
  if (std::holds_alternative<JsonLinesSinkConfig>(settings.type)) return {};
  const std::string subject = subject_of(settings);
  LC_ASSIGN(const auto sink, persist(subject, [&] { return wiring.open_sink(index); }));
  const Owner owner = owner_of(wiring.config, deployment);
  LC_ASSIGN(const SinkFacts facts, persist(subject, [&] { return sink->connect(owner); }));
  if (facts.fenced || settings.role != Role::mirror) return {};
  return halt("another process is already running " + title_of(wiring.config) +
                  ", and this one cannot stand by: " + subject +
                  " is a standalone MongoDB, where nothing would stop a former leader's writes",
              "make it a replica set (one member is enough), or run one process");
}

/// Opens no stream, and changes nothing.
Result<> check_readiness(const Config& config, const std::stop_token& stop) {
  ThreadScheduler clock;
  const Persistence persist{clock, std::nullopt, [&] { return stop.stop_requested(); }};
  LC_ASSIGN(const auto store, open_store(config));
  LC_ASSIGN(const auto source, open_source(config, persist));
  const Wiring wiring = wire(config, *source, *store, clock, std::nullopt);
  LC_ASSIGN(const Survey found, survey(wiring, persist));
  LC_TRY(check_file(wiring, persist, found));
  for (std::size_t sink = 0; sink < config.sinks.size(); ++sink) {
    LC_TRY(check_rules(wiring, persist, found, sink));
  }
  for (std::size_t sink = 0; sink < config.sinks.size() && !stop.stop_requested(); ++sink) {
    LC_TRY(check_sink(wiring, persist, found.deployment, sink));
  }
  if (!stop.stop_requested()) log::info("ready to take over");
  return {};
}

/// For when the lease comes before the checks are through. A sink that is down holds up no other.
Result<> check_fences(const Config& config, Store& store) {
  ThreadScheduler clock;
  LC_ASSIGN(const auto source, open_source(config, {clock, std::nullopt}));
  const Wiring wiring = wire(config, *source, store, clock, std::nullopt);
  for (std::size_t sink = 0; sink < config.sinks.size(); ++sink) {
    if (!std::holds_alternative<MongoSinkConfig>(config.sinks[sink].type)) continue;
    const Result<> checked = check_sink(wiring, {clock, Duration::zero()}, {}, sink);
    if (!checked && checked.error().remedy != Remedy::retry) return Failure(checked.error());
  }
  return {};
}

}  // namespace

Result<> stand_by(const Config& config, Store& store) {
  log::info("standing by: another process is running {}", title_of(config));
  // Detached, since a server that does not answer must not hold up the takeover.
  std::stop_source checking;
  std::packaged_task check(
      [config, stop = checking.get_token()] { return check_readiness(config, stop); });
  std::future<Result<>> verdict = check.get_future();
  std::thread(std::move(check)).detach();

  ThreadScheduler clock;
  const Persistence persist{clock, std::nullopt};
  for (bool is_ours = false; !is_ours;) {
    if (verdict.valid() && verdict.wait_for(0s) == std::future_status::ready) LC_TRY(verdict.get());
    LC_ASSIGN(is_ours, persist(store_subject, [&] { return store.try_lock(); }));
  }
  checking.request_stop();
  if (verdict.valid()) LC_TRY(check_fences(config, store));
  log::info("taking over");
  return {};
}

}  // namespace leafcutter::cli
