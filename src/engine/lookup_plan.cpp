#include "engine/lookup_plan.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/bytes.h"
#include "base/key_index.h"
#include "bson/identity.h"

namespace leafcutter {
namespace {

// Well within the size of a command.
constexpr std::size_t most_id_bytes = 4 * mebibyte;

Action settled(const Change& change, Presence presence) {
  if (presence == Presence::found) return Action::put;
  if (presence == Presence::refused) return Action::refuse;
  if (change.action == Action::look_up) return Action::skip;
  return change.binding->removes ? Action::remove : Action::settle;
}

}  // namespace

LookupPlan::LookupPlan(std::span<const Change> changes, std::size_t most_keys) {
  using Question = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Question, std::uint32_t> by_question;
  std::unordered_map<const Binding*, std::uint32_t> by_binding;
  const auto query_of = [&](const BindingRef& binding) {
    const auto [known, is_new] = by_binding.try_emplace(binding.get());
    if (is_new) {
      const Question question(binding->uuid, binding->route.source.collection,
                              binding->route.stages.view().bytes());
      known->second = by_question.try_emplace(question, queries_.size()).first->second;
      if (known->second == queries_.size()) queries_.push_back({binding});
    }
    return known->second;
  };

  KeyIndex index(std::min(most_keys, changes.size()));
  std::size_t id_bytes = 0;
  for (; covered_ < changes.size(); ++covered_) {
    const Change& change = changes[covered_];
    if (!change.needs_lookup()) continue;
    const std::uint32_t query = query_of(change.binding);
    std::vector<bson::Value>& ids = queries_[query].ids;
    std::uint32_t& first = index.slot(change.hash, [&](std::uint32_t at) {
      return places_[at].query == query && bson::same_id(ids[places_[at].id], change.id);
    });
    if (first != KeyIndex::absent) {
      places_.push_back(places_[first]);
      continue;
    }
    id_bytes += change.id.bytes.size();
    if (keys_ == most_keys || (keys_ > 0 && id_bytes > most_id_bytes)) break;
    first = static_cast<std::uint32_t>(places_.size());
    places_.push_back({query, static_cast<std::uint32_t>(ids.size())});
    ids.push_back(change.id);
    ++keys_;
  }
}

Result<LookupPlan::Outcome> LookupPlan::run(Source& source, ClusterTime not_before,
                                            std::size_t most_bytes) const {
  Outcome outcome;
  for (const auto& [binding, ids] : queries_) {
    if (!ids.empty() && outcome.buffers.bytes > most_bytes) outcome.complete = false;
    if (!outcome.complete) break;
    const Read read{binding->route.source, binding->uuid, not_before};
    LC_ASSIGN(auto answers,
              unless_replaced(look_up(source, read, binding->route.stages.view(), ids)));
    if (!answers) {
      outcome.answers.emplace_back();
      continue;
    }
    outcome.buffers.take(std::move(answers->buffers));
    outcome.found += answers->found;
    outcome.reached = std::max(outcome.reached, answers->reached);
    outcome.complete = answers->complete;
    outcome.answers.emplace_back(std::move(answers->each));
  }
  return outcome;
}

std::vector<BindingRef> LookupPlan::apply(const Outcome& outcome, std::span<Change> changes) const {
  std::vector<BindingRef> replaced;
  auto place = places_.begin();
  for (Change& change : changes.first(covered_)) {
    if (!change.needs_lookup()) continue;
    const auto [query, id] = *place++;
    if (const auto& answers = outcome.answers[query]) {
      const Answer& answer = (*answers)[id];
      change.action = settled(change, answer.presence);
      change.document = answer.document;
      change.is_looked_up = answer.presence == Presence::found;
    } else {
      change.action = Action::skip;
      if (!std::ranges::contains(replaced, change.binding)) replaced.push_back(change.binding);
    }
  }
  return replaced;
}

}  // namespace leafcutter
