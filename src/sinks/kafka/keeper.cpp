#include "sinks/kafka/keeper.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "sinks/kafka/claims.h"
#include "sinks/kafka/tenancy.h"

namespace leafcutter::kafka {
namespace {

void warn_of_added_partitions(const Context& context, const Target& target) {
  log::warning(
      "sink {}: topic {} has {} partitions, but its keys stay on the first {}, where their earlier "
      "records are; to use all, delete the topic or choose another `target`",
      context.sink.name, target.topic.name, target.topic.partitions, target.spread);
}

}  // namespace

Result<std::uint64_t> Keeper::highest_epoch() {
  const std::scoped_lock guard(mutex_);
  LC_TRY(marks_.refresh());
  LC_ASSIGN(const auto runs, marks_.claims(context_.checkpoint_topic()));
  return runs.empty() ? 0 : std::ranges::max(runs, {}, &StoredClaim::epoch).epoch;
}

Result<std::vector<MarkedSource>> Keeper::marked() {
  const std::scoped_lock guard(mutex_);
  LC_TRY(marks_.refresh());
  LC_ASSIGN(const auto found, marks_.of_sink(context_.owner.pipeline, context_.sink.name));
  std::vector<MarkedSource> sources;
  for (const StoredMark& stored : found) {
    if (stored.mark.deployment != context_.owner.deployment) continue;
    sources.push_back({stored.mark.collection, stored.mark.former_names, stored.uuid});
  }
  return sources;
}

Result<TargetState> Keeper::inspect(const Route& route) {
  const std::scoped_lock guard(mutex_);
  LC_ASSIGN(const std::optional<Description> topic, describe_topic(context_.reader, route.target));
  LC_TRY(check_unchanged(route.target, topic ? &*topic : nullptr));
  Finding finding{.mark = mark_for(context_, route)};
  if (topic) {
    LC_ASSIGN(finding, examine(context_, marks_, route, *topic));
  }
  if (finding.tenancy == Tenancy::ours) topic_ids_[route.target] = finding.mark.topic_id;
  LC_ASSIGN(const auto claims, marks_.claims(finding.mark.key));
  return state_of(finding.tenancy, claims, route.share, finding.mark.topic_id);
}

Result<> Keeper::announce(std::uint64_t epoch) {
  const std::scoped_lock guard(mutex_);
  run_ = {.mark_key = context_.checkpoint_topic(),
          .parts = {0},
          .epoch = epoch,
          .holder = context_.owner.holder};
  // Workers share the checkpoint, and are ranked by their claims alone.
  if (context_.is_worker()) return {};
  LC_TRY(store({row_of(run_)}));
  LC_TRY(marks_.refresh());
  LC_TRY(check_rank(run_));
  return succeed_earlier(run_, false);
}

Result<> Keeper::claim(const Route& route) {
  const std::scoped_lock guard(mutex_);
  if (topic_ids_.contains(route.target)) {
    LC_ASSIGN(const auto known, describe_topic(context_.reader, route.target));
    LC_TRY(check_unchanged(route.target, known ? &*known : nullptr));
  }
  NewTopics settings = context_.own.new_topics;
  if (context_.sink.log.tombstones) settings.config.try_emplace("cleanup.policy", "compact");
  LC_ASSIGN(const Description topic, ensure_topic(context_.reader, route.target, settings));
  LC_ASSIGN(const Finding finding, examine(context_, marks_, route, topic));
  LC_ASSIGN(const auto before, marks_.claims(finding.mark.key));
  const auto neighbours = standing(before, route.share.scheme, topic.id);
  const StoredClaim own{
      .mark_key = finding.mark.key,
      .topic_id = topic.id,
      .scheme = route.share.scheme,
      .parts = route.share.parts,
      .epoch = run_.epoch,
      .holder = run_.holder,
      .began = finding.tenancy == Tenancy::ours ? beginning_of(neighbours) : finding.tenancy};
  LC_TRY(check_rank(own));

  // The claim first, or a neighbour could take the topic for one that has a past.
  std::vector<MarkRow> rows{row_of(own)};
  for (const std::string& key : finding.displaced) rows.push_back({key, std::nullopt});
  rows.push_back(row_of(finding.mark));
  LC_TRY(store(rows));
  LC_TRY(marks_.refresh());
  LC_TRY(check_rank(own));
  LC_TRY(succeed_earlier(own, true));

  topic_ids_[route.target] = topic.id;
  const auto [entry, is_new] = claimed_.try_emplace(route.target);
  entry->second.claims[own.mark_key] = own;
  if (!is_new) return {};
  const Target& target = entry->second.target = {topic, finding.mark.partitions};
  if (target.spread < topic.partitions) warn_of_added_partitions(context_, target);
  if (context_.sink.log.tombstones && !topic.is_compacted) {
    log::warning(
        "sink {}: topic {} loses documents that stay unchanged for long; set its cleanup.policy to "
        "compact if readers start from its beginning",
        context_.sink.name, topic.name);
  }
  return {};
}

std::set<std::string> Keeper::fenced() {
  const std::scoped_lock guard(mutex_);
  return fenced_;
}

Result<std::vector<Target>> Keeper::review(const std::vector<std::string>& topics) {
  const std::scoped_lock guard(mutex_);
  LC_TRY(marks_.refresh());
  LC_TRY(check_rank(run_));
  for (const auto& [name, claimed] : claimed_) {
    for (const auto& [key, own] : claimed.claims) LC_TRY(check_rank(own));
  }
  LC_ASSIGN(const std::vector<Description> found, describe_topics(context_.reader, topics));
  std::vector<Target> targets;
  for (const std::string& name : topics) {
    const auto topic = std::ranges::find(found, name, &Description::name);
    LC_TRY(check_unchanged(name, topic == found.end() ? nullptr : &*topic));
    const auto claimed = claimed_.find(name);
    if (claimed == claimed_.end()) return halt("the Kafka topic " + name + " was not claimed");
    LC_TRY(review_one(claimed->second, *topic));
    targets.push_back(claimed->second.target);
  }
  return targets;
}

Result<> Keeper::review_one(Claimed& claimed, const Description& topic) {
  LC_ASSIGN(const std::vector<StoredMark> found, marks_.of(topic));
  for (const auto& [key, own] : claimed.claims) {
    if (std::ranges::contains(found, key, &StoredMark::key)) continue;
    // Starting over with `adopt: true` would take it back, and so on for ever.
    if (!found.empty()) {
      return halt(fmt::format("sink {} of pipeline \"{}\" has adopted the Kafka topic {}",
                              found.front().mark.sink, found.front().mark.pipeline, topic.name),
                  "give one of the two another `target`");
    }
    return Context::start_over("the Kafka topic " + topic.name + " no longer bears our mark");
  }
  Target& target = claimed.target;
  const bool has_grown = topic.partitions > target.topic.partitions;
  target.topic = topic;
  target.habit = found.front().mark.habit;
  if (!context_.sink.log.tombstones) {
    target.spread = topic.partitions;
  } else if (has_grown) {
    warn_of_added_partitions(context_, target);
  }
  return {};
}

Result<formats::KeyHabit> Keeper::settle(const Target& target, const formats::KeyHabit& to) {
  const std::scoped_lock guard(mutex_);
  LC_TRY(store({habit_row(target.topic, target.habit, to)}));
  LC_TRY(marks_.refresh());
  LC_ASSIGN(formats::KeyHabit habit, marks_.habit(target.topic));
  if (habit != target.habit) return habit;
  return Context::start_over(fmt::format("the Kafka topic {} has lost records", marks_topic));
}

Result<> Keeper::store(const std::vector<MarkRow>& rows) {
  const Result<> stored = [&]() -> Result<> {
    if (!producer_) {
      LC_TRY(context_.ensure_table(marks_topic));
      LC_ASSIGN(producer_, Producer::open(context_.own.access));
      LC_ASSIGN(marks_handle_, producer_->topic(marks_topic, 1));
    }
    for (const MarkRow& row : rows) LC_TRY(producer_->send(marks_handle_, 0, {row.key, row.value}));
    return producer_->flush();
  }();
  // What is still queued must not land behind a later attempt.
  if (!stored) producer_.reset();
  return stored;
}

Result<> Keeper::check_rank(const StoredClaim& own) const {
  LC_ASSIGN(const auto claims, marks_.claims(own.mark_key));
  if (is_outranked(own, claims)) return context_.superseded();
  return {};
}

/// Only a claim whose holder is fenced may be removed, since nothing else names that holder.
Result<> Keeper::succeed_earlier(const StoredClaim& own, bool fences) {
  const auto id_of = [&](const StoredClaim& claim) {
    return context_.transactional_id(claim.holder, claim.epoch, claim.scheme == workers_scheme);
  };
  const std::string own_id = context_.transactional_id(own.holder, own.epoch, context_.is_worker());
  LC_ASSIGN(const auto claims, marks_.claims(own.mark_key));
  std::vector<MarkRow> removals;
  for (const StoredClaim& earlier : claims) {
    if (earlier.epoch >= own.epoch || !overlaps(earlier, {own.scheme, own.parts})) continue;
    if (const std::string id = id_of(earlier); fences && id != own_id && !fenced_.contains(id)) {
      LC_TRY(Producer::open(context_.own.access, id));
      fenced_.insert(id);
    }
    if (is_obsolete(earlier, claims)) removals.push_back({earlier.key, std::nullopt});
  }
  return removals.empty() ? Result<>() : store(removals);
}

Result<> Keeper::check_unchanged(const std::string& name, const Description* topic) const {
  const auto known = topic_ids_.find(name);
  if (known == topic_ids_.end() || (topic != nullptr && topic->id == known->second)) return {};
  return Context::start_over("the Kafka topic " + name + " was deleted");
}

}  // namespace leafcutter::kafka
