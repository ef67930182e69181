#include "worker/member.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/log.h"

namespace leafcutter::worker {

using namespace std::chrono_literals;

Member::Member(const Wiring& wiring, std::size_t sink, std::unique_ptr<Group> group,
               Addresses& addresses, std::optional<Offsets> until)
    : settings(wiring.config.sinks[sink]),
      wiring_(wiring),
      sink_(sink),
      addresses_(addresses),
      until_(std::move(until)),
      group_(std::move(group)),
      membership_(wiring.scheduler, wiring.patience, "group " + group_of(wiring.config, sink)),
      starting_(wiring.scheduler, wiring.patience, subject_of(settings),
                [this](Error error) { on_failure(std::move(error)); }),
      closing_(wiring.scheduler, wiring.patience, subject_of(settings), {}),
      checking_(wiring.scheduler, wiring.patience, source_subject,
                [this](Error error) { halted_ = std::move(error); }) {}

void Member::follow(std::vector<Topic> topics, std::int64_t marks_version) {
  topics_ = std::move(topics);
  marks_version_ = marks_version;
  needs_review_ = true;
  if (!until_) return;
  std::erase_if(*until_, [&](const auto& end) {
    return !std::ranges::contains(topics_, end.first.topic, &Topic::name);
  });
}

void Member::obey(Orders orders) {
  if (orders.is_paused != orders_.is_paused) {
    log::info("sink {}: {}", settings.name, orders.is_paused ? "paused" : "resumed");
  }
  orders_ = std::move(orders);
  if (orders_.is_paused) halted_.reset();
  needs_review_ = true;
}

void Member::pump() {
  const Assignment assignment = look_at_group();
  const bool may_work = assignment.number != 0 && !assignment.is_revoked && !orders_.is_paused &&
                        !is_stopped_ && !halted_;
  if (stint_) {
    const bool is_outdated = std::exchange(needs_review_, false) &&
                             (!stint_->has_met(orders_.requests) ||
                              brief_for(assignment).topics != stint_->brief().topics);
    if (!may_work || is_outdated || assignment.number != stint_->brief().assignment) stint_->end();
    stint_->pump(until_.has_value());
    if (stint_->has_ended() && !stint_->is_busy() && !closing_.is_busy()) bury();
  }
  if (is_at_rest()) {
    if (assignment.is_revoked) group_->release(assignment.number);
    keep_subscribed();
  } else if (!halted_) {
    keep_subscribed();
  }
  if (until_ && until_->empty()) is_done_ = true;
  if (!may_work) return;
  if (!is_at_rest()) {
    if (until_ && stint_ && !stint_->has_ended() && stint_->is_caught_up_with(*until_)) {
      stint_->conclude();
      if (stint_->has_concluded()) check_if_done();
    }
  } else if (Brief brief = brief_for(assignment); !brief.parts.empty()) {
    start(std::move(brief));
  } else if (until_) {
    check_if_done();
  }
}

/// One that has halted leaves its parts to workers that may fare better.
void Member::keep_subscribed() {
  const std::span<const Topic> wanted = halted_ ? std::span<const Topic>() : topics_;
  if (std::ranges::equal(subscription_, wanted, {}, {}, &Topic::name)) return;
  subscription_.clear();
  for (const Topic& topic : wanted) subscription_.push_back(topic.name);
  group_->subscribe(subscription_);
}

Assignment Member::look_at_group() {
  Result<Assignment> assignment = group_->assignment();
  if (!assignment) {
    if (!halted_ && membership_.is_due()) {
      if (auto verdict = membership_.failed(assignment.error()); !verdict)
        halted_ = verdict.error();
    }
    return {};
  }
  membership_.succeeded();
  if (assignment->number != 0 &&
      std::exchange(told_assignment_, assignment->number) != assignment->number) {
    log::info("sink {}: given {} partition(s)", settings.name, assignment->parts.size());
    others_moved_at_ = wiring_.scheduler.now();
  }
  return *std::move(assignment);
}

/// The group may know of topics and partitions before the catalog does, and after.
Brief Member::brief_for(const Assignment& assignment) const {
  Brief brief{.sink = sink_,
              .assignment = assignment.number,
              .marks_version = marks_version_,
              .has_lost_offsets = has_lost_offsets_};
  const std::set<Part> given(assignment.parts.begin(), assignment.parts.end());
  for (const Topic& topic : topics_) {
    const auto first = given.lower_bound({topic.name, 0});
    const auto last = given.lower_bound({topic.name, topic.partitions});
    if (first != last) brief.topics.push_back(topic);
    brief.parts.insert(brief.parts.end(), first, last);
  }
  return brief;
}

void Member::start(Brief brief) {
  if (wiring_.scheduler.now() < next_start_) return;
  starting_.revive();
  if (!starting_.is_ready()) return;
  brief.holder = fmt::format("{}n{}", wiring_.process, ++starts_);
  starting_.start(
      [this, given = std::move(brief)] { return start_stint(wiring_, *group_, addresses_, given); },
      [this](StintStart start) {
        stint_ = std::make_unique<Stint>(wiring_, *group_, std::move(start));
        has_lost_offsets_ = false;
        needs_review_ = true;
        log::info("sink {}: following changes", settings.name);
      });
}

void Member::bury() {
  if (stint_->failure()) {
    on_failure(*stint_->failure());
  } else {
    backoff_.reset();
  }
  next_start_ = std::max(next_start_, stint_->delivery().next_attempt());
  // On another thread, since to close a connection can block.
  closing_.start(
      [last = std::move(stint_)]() mutable -> Result<> {
        last.reset();
        return {};
      },
      [] {});
}

void Member::on_failure(Error error) {
  if (error.cause == Cause::history_lost) has_lost_offsets_ = true;
  if (error.cause == Cause::history_lost || error.cause == Cause::target_gone ||
      error.cause == Cause::superseded) {
    log::warning("{}; starting over", error.message);
    next_start_ = wiring_.scheduler.now() + backoff_.next();
  } else if (!halted_) {
    halted_ = std::move(error);
  }
}

/// Notes may be from before their parts' new owners have begun a rebuild.
bool Member::are_current(const PartStates& states) const {
  return std::ranges::all_of(topics_, [&](const Topic& topic) {
    const Result<Channel> channel = make_channel(wiring_.config, sink_, topic, {});
    const auto is_current = [&](const auto& entry) {
      const PartState& state = entry.second;
      return state.sink == settings.name && state.work.uuid == channel->binding->uuid &&
             state.work.rules == channel->binding->route.fingerprint &&
             state.request >= orders_.requests.latest_for(channel->collection());
    };
    return channel && std::all_of(states.lower_bound({topic.name, 0}),
                                  states.lower_bound({topic.name, topic.partitions}), is_current);
  });
}

void Member::check_if_done() {
  if (is_done_ || !checking_.is_ready() || wiring_.scheduler.now() < next_check_) return;
  checking_.start([this, parts = parts_of(*until_)] { return group_->committed(parts); },
                  [this](const Bookmarks& bookmarks) {
                    const Instant now = wiring_.scheduler.now();
                    next_check_ = now + 50ms;
                    const Result<PartStates> states = states_of(bookmarks);
                    is_done_ = states && are_caught_up(*states, *until_) && are_current(*states);
                    if (std::exchange(last_seen_, bookmarks) != bookmarks) others_moved_at_ = now;
                    if (!is_done_ && now - others_moved_at_ > wiring_.patience.value_or(1min)) {
                      halted_ = stuck_group(settings).error();
                    }
                  });
}

std::optional<Instant> Member::wake_time() const {
  return stint_ ? stint_->delivery().wake_time() : std::nullopt;
}

bool Member::is_at_rest() const { return !stint_ && !starting_.is_busy() && !closing_.is_busy(); }

}  // namespace leafcutter::worker
