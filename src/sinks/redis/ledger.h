#pragma once

#include <compare>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "ports/sink.h"
#include "sinks/inspections.h"
#include "sinks/redis/marks.h"
#include "sinks/redis/server.h"

namespace leafcutter::redis {

using Marks = std::map<std::string, Mark, std::less<>>;

/// What a caller adds to a transaction.
struct Transaction {
  Commands& commands;
  Marks changed_marks;
};

/// What a transaction depends on.
struct Scope {
  std::vector<std::string_view> targets;  ///< Claimed ones, which must still be ours.
  std::vector<std::string_view> guarded;  ///< Their marks must not change before it ends.
};

/// One holder's fence and checkpoint, and the transactions that move them with the data. Redis can
/// lose acknowledged writes, but then loses all three, so the checkpoint is never ahead of the
/// data. Both are in one hash, unless the holder shares its book. Used by one thread at a time.
class Ledger {
 public:
  using Fill = std::function<Result<>(Transaction&)>;

  /// `setup` is for Roster::claim.
  Ledger(Server& server, const Owner& owner, std::string sink, std::string setup);

  [[nodiscard]] Result<> load();
  [[nodiscard]] Result<> begin_epoch(std::uint64_t epoch);

  /// Runs what `fill` adds, all or nothing, if the fence and the marks in `scope` are still ours.
  /// `fill` may read from the server without connecting, and may be called more than once.
  [[nodiscard]] Result<> commit(Scope scope, const CheckpointUpdate* checkpoint, const Fill& fill);

  /// For a `fill` that guards the target: puts this holder on the roster of the mark that was
  /// `found`, and shuts out those that it displaces.
  [[nodiscard]] Result<Roster> enter(const Mark& found, Tenancy tenancy, const Route& route,
                                     Commands& commands, const Inspections& inspections = {});

  /// Inside `fill`, those of its targets are as they are stored.
  [[nodiscard]] const Marks& claimed() const { return claimed_; }
  [[nodiscard]] bool has_checkpoint() const {
    return has_own_book() ? !records_.empty() : has_book_;
  }
  [[nodiscard]] std::uint64_t stored_epoch() const { return fence_.epoch; }
  [[nodiscard]] bool server_evicts_any_key() const { return greeted_.evicts_any_key; }
  [[nodiscard]] std::vector<Record> records() const;
  [[nodiscard]] Failure lost(std::string_view what) const;

 private:
  /// A stamp would not do: many transactions share one, and the loss of any must show.
  struct Fence {
    std::uint64_t epoch = 0;
    std::uint64_t transactions = 0;

    auto operator<=>(const Fence&) const = default;
  };

  enum class Standing : std::uint8_t { intact, partly_missing };

  [[nodiscard]] bool has_own_book() const { return fence_key_ == book_key_; }
  [[nodiscard]] Result<Standing> watch(const Scope& scope);
  [[nodiscard]] Result<Standing> check_mark(std::string_view target, const Reply& stored);
  [[nodiscard]] Result<> greet();
  [[nodiscard]] Result<> restore_evicted();
  [[nodiscard]] Result<> mend_mark(const std::string& target, const Reply& stored,
                                   Transaction& transaction);
  [[nodiscard]] Result<bool> execute(const CheckpointUpdate* checkpoint, const Fill& fill);

  Server& server_;
  std::string sink_;
  std::string setup_;
  std::string fence_key_;
  std::string book_key_;
  Holding holding_;
  bool has_book_ = false;
  Fence fence_;  ///< The furthest that the server is known to have held.
  std::map<std::string, std::string> records_;
  Marks claimed_;
  std::map<std::string, Share, std::less<>> shares_;
  ServerFacts greeted_;
  std::uint64_t greeted_session_ = 0;
  Commands commands_;
};

}  // namespace leafcutter::redis
