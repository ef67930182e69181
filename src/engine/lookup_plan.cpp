#include "engine/lookup_plan.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "base/bytes.h"
#include "base/key_index.h"
#include "bson/identity.h"

namespace leafcutter {
namespace {

// Well within the size of a command.
constexpr std::size_t most_asked_bytes = 4 * mebibyte;

/// A log gets every event, also when the document is no longer to be had.
Action without_document(const Change& change) {
  const bool is_logged = change.binding->role == Role::log && change.event != nullptr;
  return is_logged && change.action == Action::look_up ? Action::put : Action::skip;
}

Action settled(const Change& change, Presence presence) {
  if (presence == Presence::found) return Action::put;
  if (presence == Presence::refused) return Action::refuse;
  if (change.action == Action::look_up) return without_document(change);
  if (change.binding->role == Role::log && change.event != nullptr &&
      (change.event->operation == Operation::insert || !change.binding->removes)) {
    return Action::skip;
  }
  return change.binding->removes ? Action::remove : Action::settle;
}

}  // namespace

LookupPlan::LookupPlan(std::span<const Change> changes, std::size_t most_keys) {
  using Question = std::tuple<std::string_view, std::string_view, std::string_view, bool>;
  std::map<Question, std::uint32_t> by_question;
  std::array<std::unordered_map<const Binding*, std::uint32_t>, 2> by_binding;
  const auto query_of = [&](const BindingRef& binding, bool judges) {
    const auto [known, is_new] = by_binding.at(judges ? 1 : 0).try_emplace(binding.get());
    if (is_new) {
      const Question question(binding->uuid, binding->route.source.collection,
                              binding->route.stages.view().bytes(), judges);
      known->second = by_question.try_emplace(question, queries_.size()).first->second;
      if (known->second == queries_.size()) queries_.push_back({binding});
    }
    return known->second;
  };

  KeyIndex index(std::min(most_keys, changes.size()));
  std::size_t asked_bytes = 0;
  for (; covered_ < changes.size(); ++covered_) {
    const Change& change = changes[covered_];
    if (!change.needs_lookup()) continue;
    const bool judges = change.action == Action::judge;
    const std::uint32_t query = query_of(change.binding, judges);
    std::vector<bson::Value>& ids = queries_[query].ids;
    std::vector<bson::Document>& given = queries_[query].given;
    std::uint32_t& first = index.slot(change.hash, [&](std::uint32_t at) {
      return places_[at].query == query && bson::same_id(ids[places_[at].id], change.id);
    });
    if (first != KeyIndex::absent) {
      // Answers are told apart by `_id`, so a second version waits for the next plan.
      if (judges && given[places_[first].id] != change.document) break;
      places_.push_back(places_[first]);
      continue;
    }
    asked_bytes += judges ? change.document->bytes().size() : change.id.bytes.size();
    if (keys_ == most_keys || (keys_ > 0 && asked_bytes > most_asked_bytes)) break;
    first = static_cast<std::uint32_t>(places_.size());
    places_.push_back({query, static_cast<std::uint32_t>(ids.size())});
    ids.push_back(change.id);
    if (judges) given.push_back(*change.document);
    ++keys_;
  }
}

Result<LookupPlan::Outcome> LookupPlan::run(Source& source, ClusterTime not_before,
                                            std::size_t most_bytes) const {
  Outcome outcome;
  for (const auto& [binding, ids, given] : queries_) {
    if (!ids.empty() && outcome.buffers.bytes > most_bytes) outcome.complete = false;
    if (!outcome.complete) break;
    const Read read{binding->route.source, binding->uuid, not_before};
    LC_ASSIGN(auto answers,
              unless_replaced(look_up(source, read, binding->route.stages.view(), ids, given)));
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
      const bool is_found = answer.presence == Presence::found;
      change.is_looked_up = change.action != Action::judge;
      change.action = settled(change, answer.presence);
      change.document = is_found ? std::optional(answer.document) : std::nullopt;
    } else {
      change.is_looked_up = true;
      change.action = without_document(change);
      change.document.reset();
      if (!std::ranges::contains(replaced, change.binding)) replaced.push_back(change.binding);
    }
  }
  return replaced;
}

}  // namespace leafcutter
