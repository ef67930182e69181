#pragma once

#include <string>

#include "sinks/elasticsearch/layout.h"
#include "sinks/elasticsearch/target.h"
#include "sinks/inspections.h"

namespace leafcutter::search {

/// A target whose indexes bear the mark of this run.
struct OwnTarget {
  Index live;
  std::optional<Index> next;
  std::vector<Index> retired;

  [[nodiscard]] const Index& newest() const { return next ? *next : live; }
};

/// Creates, marks, replaces and removes indexes. It remembers nothing: each step starts from what
/// the server holds, so any may be cut short, or outrun by another process, and repeated. Those
/// that change a target return what it has become, and must not run beside this process's writes to
/// it.
class Keeper {
 public:
  /// All three outlive it.
  Keeper(Cluster& cluster, const SinkConfig& sink, const SearchSinkConfig& own);

  Owner owner;
  std::uint64_t epoch = 0;
  Inspections inspections;

  [[nodiscard]] Holding holding() const { return {owner.holder, epoch}; }

  [[nodiscard]] Result<TargetState> inspect(const Route& route) const;
  [[nodiscard]] Result<OwnTarget> claim(const Route& route) const;
  /// The target as it is, unless it has been removed or taken over since the claim.
  [[nodiscard]] Result<OwnTarget> claimed(const Route& route) const;
  /// For each index that has no form of keys yet, that of the commonest kind among `ids`, unless
  /// another process has settled it first.
  [[nodiscard]] Result<OwnTarget> settle_keys(const Route& route,
                                              std::span<const bson::Value> ids) const;
  [[nodiscard]] Result<OwnTarget> begin_resync(const Route& route) const;
  /// Adds to Mark::refused of the index that is being built, if that is still `index`.
  [[nodiscard]] Result<OwnTarget> count_refusals(const Route& route, std::string_view index,
                                                 std::uint64_t count) const;
  /// Halts rather than give readers an index that has refused most documents.
  [[nodiscard]] Result<OwnTarget> switch_to_next(const Route& route) const;
  /// Gives searches that began before the switch a moment to end. Writes may go on meanwhile.
  [[nodiscard]] Result<> remove_retired(const OwnTarget& target) const;

 private:
  [[nodiscard]] bool is_ours(const Index& index, const Route& route) const;
  [[nodiscard]] Result<Tenancy> judge(Target& target, const Route& route) const;
  [[nodiscard]] Mark renewed(Mark mark, const Route& route) const;
  [[nodiscard]] Result<> create_first(const Route& route, Roster roster) const;
  [[nodiscard]] Result<> create(const Mark& mark, const std::string& alias,
                                bson::Document mappings) const;
  [[nodiscard]] Result<> create_successor(const Index& live, std::uint64_t generation,
                                          const Route& route) const;
  [[nodiscard]] Result<> check_fitness(const Index& next, const Index& live) const;
  [[nodiscard]] Result<> adopt(Index& index, const Route& route, Tenancy tenancy) const;
  [[nodiscard]] Result<> renew(Index& index, const Route& route,
                               std::span<const Holding> displaced) const;
  /// This and apply_layout leave the mark to be saved.
  [[nodiscard]] Result<> keep_in_place(Index& live, std::string_view reason) const;
  [[nodiscard]] Result<> apply_layout(Index& index, bool is_empty = false) const;
  [[nodiscard]] Result<> remove(const Index& index) const;
  [[nodiscard]] Result<> explain_layout(Result<> outcome, std::string hint) const;

  Cluster& cluster_;
  const SinkConfig& sink_;
  Layout layout_;
};

/// Fails with Cause::target_gone if the index that a resync was building has been removed.
[[nodiscard]] Result<> check_successor(const OwnTarget& target, const Route& route);

/// The external version of a write. It rises with the stamp as long as a run makes fewer than 2^28
/// changes for each second that it lasts.
[[nodiscard]] std::int64_t version_of(Stamp stamp, std::uint64_t offset);

}  // namespace leafcutter::search
