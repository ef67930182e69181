#include "worker/refresher.h"

#include <algorithm>

#include "bson/key.h"
#include "engine/lookup.h"
#include "engine/revisitor.h"

namespace leafcutter::worker {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t keys_per_page = 10'000;

template <class T>
std::shared_ptr<const void> charged(T content, const MemoryBudget& budget, std::size_t bytes) {
  return std::make_shared<const std::pair<T, MemoryBudget::Charge>>(
      std::move(content), budget.charge(kibibyte + bytes));
}

Change removal_of(const Channel& channel, bson::Value id, WallTime now) {
  Change change = make_refresh(channel.binding, id, now);
  change.action = channel.binding->removes ? Action::remove : Action::settle;
  return change;
}

}  // namespace

Result<TopicIndex*> Refresher::index_of(const Channel& channel) {
  // Each holds a connection, a cache and a file.
  constexpr std::size_t most_indexes = 4;
  const std::string& topic = channel.topic.name;
  if (!indexes_.contains(topic)) {
    if (indexes_.size() == most_indexes) indexes_.erase(indexes_.begin());
    LC_ASSIGN(auto made, wiring_.topics.index(channel.topic));
    indexes_[topic] = std::move(made);
  }
  TopicIndex& index = *indexes_.at(topic);
  LC_ASSIGN(const bool is_up_to_date, index.catch_up(200ms));
  return is_up_to_date ? &index : nullptr;
}

Result<Parcel> Refresher::sweep(const Channel& channel,
                                const std::shared_ptr<const FieldRules>& redaction,
                                const MemoryBudget& budget) {
  LC_ASSIGN(TopicIndex * index, index_of(channel));
  if (index == nullptr) return Parcel();
  if (!page_) {
    LC_ASSIGN(page_, sink_.reader()->keys(channel.binding->route, sweep_from_, keys_per_page,
                                          redaction ? Listing::with_marked : Listing::live));
    // So that the index knows every key that the page has, also those of other workers.
    LC_ASSIGN(index, index_of(channel));
    if (index == nullptr) return Parcel();
  }
  LC_ASSIGN(const auto places, index->find(views_of(page_->ids)));
  const auto strays = std::make_shared<std::vector<bson::OwnedValue>>();
  for (std::size_t at = 0; at < places.size(); ++at) {
    if ((!places[at] || !places[at]->is_live) && channel.owns(page_->ids[at].view(), places[at])) {
      strays->push_back(std::move(page_->ids[at]));
    }
  }
  Parcel parcel;
  std::size_t bytes = 0;
  for (const bson::OwnedValue& id : *strays) {
    parcel.changes.push_back(removal_of(channel, id.view(), wiring_.scheduler.wall_time()));
    parcel.changes.back().redaction = redaction.get();
    bytes += sizeof(Change) + sizeof id + id.view().bytes.size();
  }
  parcel.owner = charged(strays, budget, bytes);
  sweep_from_ = page_->next.value_or("");
  if (!page_->next) {
    parcel.marks.emplace_back(SweepMark{channel.collection()});
    indexes_.erase(channel.topic.name);
  }
  page_.reset();
  return parcel;
}

Result<Parcel> Refresher::refresh(const Channel& channel, TopicIndex& index, const ParkedKey& key,
                                  const std::optional<Place>& place, const MemoryBudget& budget) {
  // The intake is yet to bring that record, and with it the cure.
  if (place && place->offset >= intake_.offset({channel.topic.name, place->partition})) {
    return Parcel();
  }
  if (!place || !place->is_live) {
    const auto id = std::make_shared<const bson::OwnedValue>(key.id);
    Change change = removal_of(channel, id->view(), wiring_.scheduler.wall_time());
    // It stands for a record's key, and the target never had it.
    if (key.why != Parking::repair && bson::foreign_key_of(change.id)) {
      change.action = Action::settle;
    }
    return Parcel{charged(id, budget, change.id.bytes.size()), {std::move(change)}};
  }
  LC_ASSIGN(const std::optional<Message> message, index.fetch(*place));
  if (!message) return Parcel();
  std::unique_ptr<Decoded> decoded = Decoder(settings_, channels_).decode({&*message, 1});
  Change change = decoded->changes.front();
  if (change.action == Action::skip) change.action = Action::settle;
  change.event = nullptr;
  change.guess = Guess::identical;
  change.is_copied = false;
  const std::size_t bytes = decoded->bytes();
  return Parcel{charged(std::move(decoded), budget, bytes), {std::move(change)}};
}

Result<std::optional<Refresher::Revisited>> Refresher::revisit(const Channel& channel,
                                                               std::span<const ParkedKey> keys,
                                                               const MemoryBudget& budget) {
  LC_ASSIGN(TopicIndex* const index, index_of(channel));
  if (index == nullptr) return std::nullopt;
  std::vector<bson::Value> ids;
  for (const ParkedKey& key : keys) ids.push_back(key.id.view());
  LC_ASSIGN(const auto places, index->find(ids));
  Revisited revisited;
  std::vector<ParkedKey> taken;
  for (std::size_t at = 0; at < keys.size() && (taken.empty() || budget.admits_lookup()); ++at) {
    if (!channel.owns(ids[at], places[at])) continue;
    LC_ASSIGN(Parcel parcel, refresh(channel, *index, keys[at], places[at], budget));
    revisited.parcels.push_back(std::move(parcel));
    revisited.hashes.push_back(key_hash(channel.collection(), ids[at]));
    put_off(taken.emplace_back(keys[at]), wiring_.scheduler.wall_time());
  }
  if (!taken.empty()) LC_TRY(wiring_.store.reschedule(taken));
  return revisited;
}

}  // namespace leafcutter::worker
