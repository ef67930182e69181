#include "engine/startup.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/lookup.h"
#include "engine/sink_planner.h"
#include "engine/survey.h"

namespace leafcutter {
namespace {

using namespace std::chrono_literals;

class Starter {
 public:
  Starter(const Wiring& wiring, const Persistence& persist, const Survey& found)
      : wiring_(wiring), config_(wiring.config), persist_(persist), found_(found) {}

  Result<Start> run(std::optional<ClusterTime> history_lost_at) {
    Start start{.deployment = found_.deployment, .time = found_.time};
    LC_ASSIGN(const std::optional<Position> first, first_position());
    for (std::size_t sink = 0; sink < wiring_.sinks.size(); ++sink) {
      const auto& saved = found_.sinks[sink].checkpoint;
      bool is_lost = false;
      if (saved && history_lost_at) {
        // The stream has only tried the position of the sink that is furthest behind.
        is_lost = saved->position.time <= *history_lost_at;
        if (!is_lost && saved->position.time <= found_.time) {
          LC_ASSIGN(is_lost, is_beyond_oplog(saved->position.time));
        }
      }
      SinkPlanner planner(config_, found_, sink, first, is_lost);
      LC_TRY(plan(sink, planner, start.addresses));
      start.sinks.push_back(std::move(planner).finish());
    }
    // The clock keeps epochs rising also past targets that a lost state cannot name.
    const auto seconds = wiring_.scheduler.wall_time().time_since_epoch() / 1s;
    const std::uint64_t at_least =
        std::max(highest_epoch_ + 1, static_cast<std::uint64_t>(seconds));
    LC_ASSIGN(const std::uint64_t epoch,
              persist_("state store", [&] { return wiring_.store.raise_epoch(at_least); }));
    for (std::size_t sink = 0; sink < wiring_.sinks.size(); ++sink) {
      LC_TRY(take_over(sink, start.sinks[sink], epoch));
      LC_TRY(set_up_delivery(sink, start.sinks[sink].delivery));
    }
    return start;
  }

 private:
  /// Where a first run begins, if it is not to copy.
  Result<std::optional<Position>> first_position() const {
    const SourceConfig& source = config_.source;
    if (source.copies() || std::ranges::any_of(found_.sinks, &SinkSurvey::is_in_store)) {
      return std::nullopt;
    }
    if (source.starts_now) return Position::after(found_.time);
    Position position = *source.starts_at;
    // Such a token holds the values of a shard key.
    if (found_.deployment.sharded) position.token.clear();
    const std::string line = source.start_location.text();
    if (position.time.wall_time() > wiring_.scheduler.wall_time() && position.time > found_.time) {
      return bad_input(line + ": start is in the future", "give an earlier time, or now");
    }
    // An idle source's clock stands at its last write.
    if (position.time > found_.time) return Position::after(found_.time);
    LC_ASSIGN(const bool is_lost, is_beyond_oplog(position.time));
    if (!is_lost) return position;
    return bad_input(line + ": the oplog no longer reaches back to start", "use start: copy");
  }

  Result<bool> is_beyond_oplog(ClusterTime time) const {
    const auto stream = wiring_.source.stream(time);
    const auto probe = persist_(source_subject, [&] { return stream->read(1, 1ms); });
    if (!probe && probe.error().cause != Cause::history_lost) return Failure(probe.error());
    return !probe;
  }

  Result<> plan(std::size_t index, SinkPlanner& planner, Addresses& addresses) {
    Sink& sink = *wiring_.sinks[index];
    const SinkConfig& settings = config_.sinks[index];
    const std::string subject = subject_of(settings);
    highest_epoch_ = std::max(highest_epoch_, found_.sinks[index].facts.epoch);
    for (const Namespace& name : planner.names()) {
      LC_ASSIGN(const BindingRef binding, planner.bind(name));
      LC_TRY(check_stages(*binding));
      LC_TRY(addresses.reserve(sink.address(binding->route), settings, binding->route));
      LC_ASSIGN(const TargetState target,
                persist_(subject, [&] { return sink.inspect(binding->route); }));
      highest_epoch_ = std::max(highest_epoch_, target.epoch);
      LC_TRY(planner.decide(binding, target));
    }
    return {};
  }

  /// Else a mistake in `where` would have every document parked.
  Result<> check_stages(const Binding& binding) const {
    const Route& route = binding.route;
    const Read read{route.source, found_.uuid_of(route.source), found_.time};
    if (route.stages.empty() || read.uuid.empty()) return {};
    const auto tried = persist_(source_subject, [&] {
      return unless_replaced(wiring_.source.lookup(read, route.stages.view(), {}));
    });
    if (tried) return {};
    if (tried.error().remedy != Remedy::reject) return Failure(tried.error());
    const auto entry = std::ranges::find_if(config_.collections, [&](const CollectionRules& each) {
      return each.pattern.matches(route.source);
    });
    return bad_input(fmt::format("{}: where or pipeline of {} is not valid: {}",
                                 entry->location.text(), route.source.text(),
                                 tried.error().message));
  }

  /// The work is saved before any target is marked: afterwards nothing would show that it is due.
  Result<> take_over(std::size_t index, SinkStart& start, std::uint64_t epoch) const {
    Sink& sink = *wiring_.sinks[index];
    const SinkConfig& settings = config_.sinks[index];
    const std::string subject = subject_of(settings);
    const CheckpointUpdate whole = encode(start.checkpoint);
    LC_TRY(persist_(subject, [&] { return sink.begin_epoch(epoch); }));
    if (found_.sinks[index].facts.checkpoint) {
      const auto writer = sink.writer(0);
      LC_TRY(persist_(subject, [&] { return writer->write({{}, {epoch, 0}, &whole}); }));
    }
    LC_TRY(persist_("state store", [&] { return wiring_.store.save(settings.name, whole); }));
    for (const BindingRef& binding : start.bindings) {
      const auto listed = found_.collections.find(binding->route.source);
      std::optional<bson::Document> collation;
      if (listed != found_.collections.end()) collation = listed->second.collation.view();
      LC_TRY(persist_(subject, [&] { return sink.claim(binding->route, collation); }));
    }
    start.checkpoint.epoch = epoch;
    return {};
  }

  Result<> set_up_delivery(std::size_t index, DeliverySetup& setup) const {
    constexpr std::size_t keys_per_page = 5000;
    const SinkFacts& facts = found_.sinks[index].facts;
    setup = {facts.writers, facts.fenced, facts.checkpoint.has_value()};
    for (std::int64_t after = 0;;) {
      LC_ASSIGN(const auto keys, persist_("state store", [&] {
                  return wiring_.store.parked(config_.sinks[index].name, after, keys_per_page);
                }));
      if (keys.empty()) return {};
      for (const ParkedKey& key : keys) setup.parked.add(key_hash(key.collection, key.id.view()));
      after = keys.back().number;
    }
  }

  const Wiring& wiring_;
  const Config& config_;
  const Persistence& persist_;
  const Survey& found_;
  std::uint64_t highest_epoch_ = 0;
};

}  // namespace

Result<Start> start_up(const Wiring& wiring, const Persistence& persist,
                       std::optional<ClusterTime> history_lost_at) {
  LC_ASSIGN(const Survey found, survey(wiring, persist));
  return Starter(wiring, persist, found).run(history_lost_at);
}

}  // namespace leafcutter
