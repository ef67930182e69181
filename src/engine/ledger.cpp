#include "engine/ledger.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace leafcutter {

Ledger::Ledger(Checkpoint checkpoint, bool rebuilds)
    : checkpoint_(std::move(checkpoint)), rebuilds_(rebuilds) {
  for (const auto& [name, state] : checkpoint_.collections) list_work(name);
}

std::uint64_t Ledger::generation(const Namespace& name) const {
  const auto found = generations_.find(name);
  return found == generations_.end() ? 0 : found->second;
}

void Ledger::start_over(const Namespace& name, CollectionState state) {
  if (state.uuid.empty() && state.is_whole()) ++resyncs_ended_;
  state.label = label_of(checkpoint_.epoch, ++generations_[name]);
  checkpoint_.collections[name] = std::move(state);
  ++sweep_triggers_;
  changed(name);
}

void Ledger::set_to_index(const Namespace& name, bool wanted) {
  checkpoint_.collections.at(name).to_index = wanted;
  if (const auto news = withheld_news_.find(name); !wanted && news != withheld_news_.end()) {
    news_.push_back(withheld_news_.extract(news).mapped());
  }
  changed(name);
}

void Ledger::add_former_names(const std::string& uuid, std::span<const Namespace> names) {
  if (!extend_lineage(checkpoint_.lineage, uuid, names)) return;
  changed_lineage_.insert(uuid);
  ++lineage_version_;
  ++version_;
}

void Ledger::end_recall() {
  checkpoint_.recall_from.reset();
  ++version_;
}

void Ledger::apply(const Mark& mark) {
  if (const auto* position = std::get_if<Position>(&mark)) {
    const Position before = checkpoint_.position;
    checkpoint_.position.advance_to(*position);
    if (checkpoint_.position != before) ++version_;
  } else if (const auto* copy = std::get_if<CopyMark>(&mark)) {
    if (copy->generation != generation(copy->name)) return;
    CollectionState& now = checkpoint_.collections.at(copy->name);
    now.to_copy = copy->remaining;
    now.copied = copy->copied;
    if (now.to_copy.empty() && now.to_sweep) ++sweep_triggers_;
    progressed(copy->name);
  } else if (const auto* sweep = std::get_if<SweepMark>(&mark)) {
    if (sweep->generation != generation(sweep->name)) return;
    CollectionState& now = checkpoint_.collections.at(sweep->name);
    now.to_sweep = sweep->next;
    if (!now.to_sweep) {
      now.to_redact = false;
      now.history.newly_hashed.clear();
    }
    progressed(sweep->name);
  } else if (const auto* begin = std::get_if<BeginMark>(&mark)) {
    if (begin->generation != generation(begin->name)) return;
    checkpoint_.collections.at(begin->name).to_begin = false;
    progressed(begin->name);
  }
}

BookChanges Ledger::take_changes() {
  BookChanges changes{.update = {.records = {encode_head(checkpoint_)}},
                      .version = version_,
                      .news = std::exchange(news_, {})};
  for (const Namespace& name : std::exchange(changed_collections_, {})) {
    changes.update.records.push_back(encode_collection(name, state(name)));
  }
  for (const std::string& uuid : std::exchange(changed_lineage_, {})) {
    changes.update.records.push_back(encode_lineage(uuid, checkpoint_.lineage.at(uuid)));
  }
  changes.is_pressing = changes.update.records.size() > 1;
  taken_version_ = version_;
  return changes;
}

void Ledger::list_work(const Namespace& name) {
  const auto list = [&](std::set<Namespace>& names, bool belongs) {
    if (belongs) {
      names.insert(name);
    } else {
      names.erase(name);
    }
  };
  const CollectionState& now = state(name);
  list(to_begin_, now.to_begin);
  list(to_copy_, !now.to_begin && !now.to_copy.empty());
  list(to_sweep_, now.to_sweep && now.to_copy.empty());
  list(to_index_, now.to_index && now.is_whole());
}

void Ledger::changed(const Namespace& name) {
  list_work(name);
  changed_collections_.insert(name);
  ++version_;
}

void Ledger::progressed(const Namespace& name) {
  if (CollectionState& now = checkpoint_.collections.at(name); now.is_whole()) {
    (rebuilds_ && now.to_index ? withheld_news_[name] : news_.emplace_back()) =
        fmt::format("{} {}: {} documents read", now.reason.empty() ? "copied" : "resynced",
                    name.text(), now.copied);
    if (!std::exchange(now.reason, {}).empty()) ++resyncs_ended_;
  }
  changed(name);
}

std::string label_of(std::uint64_t epoch, std::uint64_t generation) {
  return fmt::format("{:X}.{:X}", epoch, generation);
}

bool extend_lineage(Lineage& lineage, const std::string& uuid, std::span<const Namespace> names) {
  bool extended = false;
  for (const Namespace& name : names) {
    if (std::ranges::contains(former_names(lineage, uuid), name)) continue;
    lineage[uuid].push_back(name);
    extended = true;
  }
  return extended;
}

std::span<const Namespace> former_names(const Lineage& lineage, const std::string& uuid) {
  const auto found = lineage.find(uuid);
  return found == lineage.end() ? std::span<const Namespace>() : found->second;
}

}  // namespace leafcutter
