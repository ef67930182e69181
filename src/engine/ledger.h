#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "change/checkpoint.h"
#include "engine/book.h"

namespace leafcutter {

/// One sink's checkpoint as it moves. Work that is still to do may be entered at any time, since
/// doing it early is harmless; work that is done is entered only through marks.
class Ledger final : public Book {
 public:
  /// In a sink that `rebuilds`, a copy is news only once readers have it.
  Ledger(Checkpoint checkpoint, bool rebuilds);

  [[nodiscard]] const Checkpoint& checkpoint() const { return checkpoint_; }
  [[nodiscard]] std::uint64_t epoch() const override { return checkpoint_.epoch; }
  /// Of a collection that it knows.
  [[nodiscard]] const CollectionState& state(const Namespace& name) const {
    return checkpoint_.collections.at(name);
  }
  [[nodiscard]] std::uint64_t generation(const Namespace& name) const;
  /// Rises whenever a sweep may have become due.
  [[nodiscard]] std::uint64_t sweep_triggers() const { return sweep_triggers_; }

  [[nodiscard]] std::uint64_t lineage_version() const { return lineage_version_; }
  /// Rises when a resync ends, or a drop that needs none.
  [[nodiscard]] std::uint64_t resyncs_ended() const { return resyncs_ended_; }

  [[nodiscard]] const std::set<Namespace>& to_begin() const { return to_begin_; }
  /// Those whose copy may go ahead.
  [[nodiscard]] const std::set<Namespace>& to_copy() const { return to_copy_; }
  /// Those that are copied, and wait for their sweep.
  [[nodiscard]] const std::set<Namespace>& to_sweep() const { return to_sweep_; }
  /// Those that are whole, and wait for their indexes.
  [[nodiscard]] const std::set<Namespace>& to_index() const { return to_index_; }
  [[nodiscard]] bool has_work() const {
    return !to_begin_.empty() || !to_copy_.empty() || !to_sweep_.empty() || !to_index_.empty();
  }

  /// Starts a new generation, which voids the marks that are on their way.
  void start_over(const Namespace& name, CollectionState state);
  void set_to_index(const Namespace& name, bool wanted);
  void add_former_names(const std::string& uuid, std::span<const Namespace> names);
  void end_recall();
  void apply(const Mark& mark) override;

  /// Rises with each change.
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] bool has_changes() const override { return version_ != taken_version_; }
  [[nodiscard]] BookChanges take_changes() override;

 private:
  void list_work(const Namespace& name);
  void changed(const Namespace& name);
  void progressed(const Namespace& name);

  Checkpoint checkpoint_;
  bool rebuilds_;
  std::map<Namespace, std::string> withheld_news_;
  std::map<Namespace, std::uint64_t> generations_;
  std::set<Namespace> to_begin_, to_copy_, to_sweep_, to_index_;
  std::set<Namespace> changed_collections_;
  std::set<std::string> changed_lineage_;
  std::vector<std::string> news_;
  std::uint64_t sweep_triggers_ = 0;
  std::uint64_t resyncs_ended_ = 0;
  std::uint64_t lineage_version_ = 0;
  std::uint64_t version_ = 1;  // The new epoch is a change.
  std::uint64_t taken_version_ = 0;
};

/// See CollectionState::label.
[[nodiscard]] std::string label_of(std::uint64_t epoch, std::uint64_t generation);

/// Adds those of `names` that `lineage` lacks under `uuid`, and says whether there were any.
bool extend_lineage(Lineage& lineage, const std::string& uuid, std::span<const Namespace> names);

[[nodiscard]] std::span<const Namespace> former_names(const Lineage& lineage,
                                                      const std::string& uuid);

}  // namespace leafcutter
