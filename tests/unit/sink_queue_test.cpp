#include "engine/sink_queue.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <set>

#include "bson/builder.h"

namespace leafcutter {
namespace {

/// The version that a key holds, or 0, and whether it is marked as deleted.
using Rows = std::map<std::pair<std::string, std::int64_t>, std::pair<std::int64_t, bool>>;

class RandomQueue {
 public:
  RandomQueue(unsigned seed, Deletes deletes) : random_(seed), deletes_(deletes), queue_(deletes) {}

  void push_parcel() {
    Parcel parcel;
    const auto documents = std::make_shared<std::deque<bson::OwnedDocument>>();
    for (std::size_t left = random_() % 8; left > 0; --left) {
      bson::Builder fields;
      const auto key = static_cast<std::int32_t>(random_() % 4);
      random_() % 4 == 0 ? fields.float64("_id", key) : fields.int32("_id", key);
      const auto document = documents->emplace_back(fields.int64("v", ++version_).finish()).view();
      const BindingRef& binding = bindings_.at(random_() % 2);
      const bool puts = random_() % 3 != 0;
      parcel.changes.push_back({.binding = binding,
                                .id = document["_id"],
                                .hash = key_hash(binding->route.source, document["_id"]),
                                .document = document,
                                .action = puts ? Action::put : Action::remove});
      write(naive_, *binding, document["_id"], puts ? std::optional(document) : std::nullopt,
            !puts);
    }
    parcel.owner = documents;
    parcel.completes_step = after_step_.size();
    after_step_.push_back(naive_);
    queue_.push(std::move(parcel), {});
  }

  void take_round() {
    const std::size_t most_keys = 1 + random_() % 6;
    const Round round = queue_.take(most_keys, random_() % 200);
    EXPECT_LE(round.entries.size(), most_keys);
    std::set<std::pair<const Binding*, std::int64_t>> keys;
    for (const Entry& entry : round.entries) {
      EXPECT_TRUE(keys.emplace(entry.binding, entry.id.as_integer()).second);
      write(coalesced_, *entry.binding, entry.id, entry.document, entry.deleted_at.has_value());
    }
    // What a step has left for good must be written by the round that completes it.
    for (const auto& [key, row] : after_step_.at(round.completes_step)) {
      if (naive_.at(key) == row && row.first != 0 && !row.second) {
        EXPECT_EQ(coalesced_[key], row);
      }
    }
  }

  void expect_same_end() {
    while (!queue_.empty()) take_round();
    EXPECT_EQ(coalesced_, naive_);
    EXPECT_EQ(queue_.changes(), 0U);
    EXPECT_EQ(queue_.bytes(), 0U);
  }

 private:
  static BindingRef bind(const std::string& name) {
    auto binding = std::make_shared<Binding>();
    binding->route = {.source = {"shop", name}, .target = name};
    return binding;
  }

  void write(Rows& rows, const Binding& binding, bson::Value id,
             std::optional<bson::Document> document, bool is_deleted) const {
    auto& row = rows[{binding.route.target, id.as_integer()}];
    if (document) row = {(*document)["v"].as_integer(), false};
    if (is_deleted) row = {deletes_ == Deletes::soft ? row.first : 0, true};
  }

  std::mt19937 random_;
  Deletes deletes_;
  SinkQueue queue_;
  std::array<BindingRef, 2> bindings_{bind("users"), bind("orders")};
  std::int64_t version_ = 0;
  Rows naive_;
  Rows coalesced_;
  std::vector<Rows> after_step_{{}};
};

TEST(SinkQueue, RoundsOfDistinctKeysHaveTheEffectOfEveryChangeInTurn) {
  for (unsigned seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    RandomQueue queue(seed, seed % 2 == 0 ? Deletes::hard : Deletes::soft);
    for (int parcel = 1; parcel <= 12; ++parcel) {
      queue.push_parcel();
      if (parcel % 3 == 0) queue.take_round();
    }
    queue.expect_same_end();
  }
}

}  // namespace
}  // namespace leafcutter
