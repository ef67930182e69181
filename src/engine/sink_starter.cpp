#include "engine/sink_starter.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/lookup.h"

namespace leafcutter {

using namespace std::chrono_literals;

SinkStarter::SinkStarter(const Wiring& wiring, std::size_t index, Addresses& addresses,
                         const Deployment& deployment, std::shared_ptr<const Survey> found,
                         std::optional<ClusterTime> history_lost_at)
    : wiring_(wiring),
      index_(index),
      settings_(wiring.config.sinks[index]),
      addresses_(addresses),
      history_lost_at_(history_lost_at),
      owner_(owner_of(wiring.config, deployment)),
      found_(std::move(found)) {
  tasks_.emplace_back([this] { return connect(); });
}

Result<std::optional<SinkStart>> SinkStarter::advance() {
  for (; !tasks_.empty(); tasks_.pop_front()) {
    if (is_cancelled_) return std::nullopt;
    LC_TRY(tasks_.front()());
  }
  start_.checkpoint.epoch = epoch_;
  start_.sink = std::move(sink_);
  return std::move(start_);
}

Result<> SinkStarter::connect() {
  std::shared_ptr<const Survey> found = std::exchange(found_, nullptr);
  if (!sink_) {
    LC_ASSIGN(sink_, wiring_.open_sink(index_));
  }
  // The sink first, so that the source is not listed for every attempt at one that is down.
  LC_ASSIGN(SinkFacts facts, sink_->connect(owner_));
  if (!found) {
    LC_ASSIGN(Survey fresh, survey(wiring_, {wiring_.scheduler, Duration::zero()}));
    found = std::make_shared<const Survey>(std::move(fresh));
  }
  LC_ASSIGN(held_, survey_sink(wiring_.config, *found, index_, *sink_, std::move(facts)));
  found_ = std::move(found);
  epoch_ = held_.facts.epoch;
  planner_.emplace(wiring_.config, *found_, held_, index_, history_lost_at_);
  for (const Namespace& name : planner_->names()) {
    tasks_.emplace_back([this, name] { return plan(name); });
  }
  tasks_.emplace_back([this] { return take_over(); });
  return {};
}

Result<> SinkStarter::plan(const Namespace& name) {
  LC_ASSIGN(const BindingRef binding, planner_->bind(name));
  LC_TRY(check_stages(wiring_, *found_, *binding));
  LC_TRY(addresses_.reserve(sink_->address(binding->route), settings_, binding->route));
  LC_ASSIGN(const TargetState target, sink_->inspect(binding->route));
  epoch_ = std::max({epoch_, target.epoch, target.highest_epoch});
  return planner_->decide(binding, target);
}

Result<> check_stages(const Wiring& wiring, const Survey& found, const Binding& binding) {
  const Route& route = binding.route;
  const Read read{route.source, found.uuid_of(route.source), found.time};
  if (route.stages.empty() || read.uuid.empty()) return {};
  const auto tried = unless_replaced(wiring.source.lookup(read, route.stages.view(), {}));
  if (tried) return {};
  if (tried.error().remedy != Remedy::reject) return Failure(tried.error());
  const auto entry = std::ranges::find_if(
      wiring.config.collections,
      [&](const CollectionRules& each) { return each.pattern.matches(route.source); });
  return entry->location.refuse(fmt::format("where or pipeline of {} is not valid: {}",
                                            route.source.text(), tried.error().message));
}

/// The work is saved before any target is marked: afterwards nothing would show that it is due.
Result<> SinkStarter::take_over() {
  // The clock keeps epochs rising also past targets that a lost state cannot name.
  const auto seconds = wiring_.scheduler.wall_time().time_since_epoch() / 1s;
  LC_ASSIGN(epoch_,
            wiring_.store.raise_epoch(std::max(epoch_ + 1, static_cast<std::uint64_t>(seconds))));
  start_ = std::move(*planner_).finish();
  for (auto& [name, state] : start_.checkpoint.collections) {
    if (state.label.empty()) state.label = label_of(epoch_, 0);
  }
  const SinkFacts& facts = held_.facts;
  start_.delivery = {facts.writers, facts.fenced || settings_.role != Role::mirror,
                     facts.checkpoint.has_value()};
  start_.rebuilds = facts.rebuilds;

  tasks_.emplace_back([this] { return sink_->begin_epoch(epoch_); });
  if (facts.checkpoint) {
    tasks_.emplace_back([this]() -> Result<> {
      const CheckpointUpdate whole = encode(start_.checkpoint);
      LC_TRY(sink_->writer(0)->write({{}, {epoch_, 0}, &whole}));
      return {};
    });
  }
  tasks_.emplace_back(
      [this] { return wiring_.store.save(settings_.name, encode(start_.checkpoint)); });
  for (const BindingRef& binding : start_.bindings) {
    tasks_.emplace_back([this, binding] {
      const auto listed = found_->collections.find(binding->route.source);
      std::optional<bson::Document> collation;
      if (listed != found_->collections.end()) collation = listed->second.collation.view();
      return sink_->claim(binding->route, collation);
    });
  }
  tasks_.emplace_back(
      [this] { return start_.delivery.load_parked_keys(wiring_.store, settings_); });
  return {};
}

}  // namespace leafcutter
