#include "worker/stint_start.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "worker/part_planner.h"
#include "worker/requests.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

const PartState* find(const PartStates& states, const Part& part) {
  const auto found = states.find(part);
  return found == states.end() ? nullptr : &found->second;
}

Share share_of(const Topic& topic, std::span<const Part> parts) {
  Share share{workers_scheme, {}};
  for (const Part& part : parts) {
    if (part.topic == topic.name) share.parts.push_back(part.number);
  }
  std::ranges::sort(share.parts);
  return share;
}

class Starter {
 public:
  Starter(const Wiring& wiring, Group& group, Addresses& addresses, Brief brief)
      : wiring_(wiring),
        group_(group),
        addresses_(addresses),
        settings_(wiring.config.sinks[brief.sink]),
        start_{std::move(brief)} {}

  Result<StintStart> run() && {
    LC_TRY(connect());
    LC_TRY(recall());
    for (const Topic& topic : start_.brief.topics) LC_TRY(plan(topic));
    LC_TRY(start_.delivery.load_parked_keys(wiring_.store, settings_));
    LC_TRY(take_over());
    return std::move(start_);
  }

 private:
  Result<> connect() {
    Owner owner = owner_of(wiring_.config, start_.brief.topics);
    owner.holder = start_.brief.holder;
    owner.book = workers_scheme;
    LC_ASSIGN(start_.sink, wiring_.open_sink(start_.brief.sink));
    LC_ASSIGN(const SinkFacts facts, start_.sink->connect(owner));
    if (!facts.fenced && settings_.role == Role::mirror) {
      return settings_.location.refuse(
          fmt::format("sink {} is a standalone server, where a worker that has lost its partitions "
                      "could still overwrite documents",
                      settings_.name),
          "make it a replica set, also of one member");
    }
    start_.delivery = {.writers = facts.writers,
                       .commits_checkpoints = facts.checkpoint.has_value()};
    highest_epoch_ = facts.epoch;
    if (!facts.checkpoint) return {};
    LC_ASSIGN(in_sink_, states_of(*facts.checkpoint));
    return {};
  }

  Result<> recall() {
    LC_ASSIGN(bookmarks_, group_.committed(start_.brief.parts));
    LC_ASSIGN(in_group_, states_of(bookmarks_));
    std::erase_if(in_group_, [&](const auto& each) { return each.second.sink != settings_.name; });
    LC_ASSIGN(start_.ends, wiring_.topics.ends(start_.brief.topics));
    LC_ASSIGN(requests_, Requests::load(wiring_.store, settings_));
    return {};
  }

  Result<> plan(const Topic& topic) {
    LC_ASSIGN(Channel made, make_channel(wiring_.config, start_.brief.sink, topic,
                                         share_of(topic, start_.brief.parts)));
    const Channel& channel = start_.channels[topic.name] = std::move(made);
    const Route& route = channel.binding->route;
    LC_TRY(addresses_.reserve(start_.sink->address(route), settings_, route));
    LC_ASSIGN(const TargetState target, start_.sink->inspect(route));
    highest_epoch_ = std::max({highest_epoch_, target.epoch, target.highest_epoch});

    std::set<std::string> announced;
    const std::vector<Part> parts = channel.parts();
    for (std::size_t at = 0; at < parts.size(); ++at) {
      const Part& part = parts[at];
      PartPast past{.in_group = find(in_group_, part),
                    .in_sink = find(in_sink_, part),
                    .has_offset = bookmarks_.contains(part),
                    .sink_commits = start_.delivery.commits_checkpoints,
                    .target = target,
                    .end = start_.ends[part],
                    .request = requests_.latest_for(route.source),
                    .has_lost_offsets = start_.brief.has_lost_offsets};
      if (!target.part_epochs.empty()) past.target.epoch = target.part_epochs.at(at);
      highest_epoch_ = std::max({highest_epoch_, past.target.epoch,
                                 past.in_group != nullptr ? past.in_group->epoch : 0,
                                 past.in_sink != nullptr ? past.in_sink->epoch : 0});
      const PartState& state = start_.states[part] =
          plan_part(settings_, channel, past, wiring_.scheduler.wall_time());
      if (!state.work.is_whole() && announced.insert(state.work.reason).second) {
        announce(settings_, *channel.binding, state.work);
      }
    }
    return {};
  }

  Result<> take_over() {
    const auto seconds = wiring_.scheduler.wall_time().time_since_epoch() / 1s;
    start_.epoch = std::max(highest_epoch_ + 1, static_cast<std::uint64_t>(seconds));
    for (auto& [part, state] : start_.states) {
      if (state.began == 0) state.began = start_.epoch;
    }
    // Before any target is marked: afterwards nothing would show that the work is due.
    LC_TRY(commit());
    LC_TRY(start_.sink->begin_epoch(start_.epoch));
    for (const auto& [topic, channel] : start_.channels) {
      LC_TRY(start_.sink->claim(channel.binding->route, std::nullopt));
    }
    // A worker that was frozen may have claimed after its successor. If this commit succeeds, any
    // successor comes later, sees this epoch, and shuts it out.
    for (auto& [part, state] : start_.states) state.epoch = start_.epoch;
    return commit();
  }

  Result<> commit() {
    Bookmarks bookmarks;
    for (const auto& [part, state] : start_.states) {
      bookmarks[part] = {state.offset, to_record(part, state).value};
    }
    return group_.commit(start_.brief.assignment, bookmarks);
  }

  const Wiring& wiring_;
  Group& group_;
  Addresses& addresses_;
  const SinkConfig& settings_;
  StintStart start_;
  Bookmarks bookmarks_;
  PartStates in_group_;
  PartStates in_sink_;
  Requests requests_;
  std::uint64_t highest_epoch_ = 0;
};

}  // namespace

Result<StintStart> start_stint(const Wiring& wiring, Group& group, Addresses& addresses,
                               Brief brief) {
  return Starter(wiring, group, addresses, std::move(brief)).run();
}

}  // namespace leafcutter::worker
