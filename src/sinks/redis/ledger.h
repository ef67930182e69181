#pragma once

#include <compare>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "ports/sink.h"
#include "sinks/redis/marks.h"
#include "sinks/redis/server.h"

namespace leafcutter::redis {

using Marks = std::map<std::string, Mark, std::less<>>;

/// What a caller adds to a transaction.
struct Transaction {
  Commands& commands;
  Marks changed_marks;
};

/// One sink's hash of fence and checkpoint, and the transactions that move it with the data. Redis
/// can lose acknowledged writes, but then loses both, so the checkpoint is never ahead of the data.
/// Used by one thread at a time.
class Ledger {
 public:
  using Fill = std::function<Result<>(Transaction&)>;

  Ledger(Server& server, std::string_view pipeline, std::string_view sink);

  [[nodiscard]] Result<> load();
  [[nodiscard]] Result<> begin_epoch(std::uint64_t epoch);

  /// Runs what `fill` adds, all or nothing, if the fence and the marks of `targets` are still ours.
  /// `fill` may read from the server without connecting, and may be called more than once.
  [[nodiscard]] Result<> commit(std::span<const std::string_view> targets,
                                const CheckpointUpdate* checkpoint, const Fill& fill);

  /// Inside `fill`, those of its targets are as they are stored.
  [[nodiscard]] const Marks& claimed() const { return claimed_; }
  [[nodiscard]] std::uint64_t epoch() const { return epoch_; }
  [[nodiscard]] std::uint64_t stored_epoch() const { return fence_.epoch; }
  [[nodiscard]] bool server_evicts_any_key() const { return greeted_.evicts_any_key; }
  [[nodiscard]] std::vector<Record> records() const;
  [[nodiscard]] Failure superseded() const;

 private:
  /// A stamp would not do: many transactions share one, and the loss of any must show.
  struct Fence {
    std::uint64_t epoch = 0;
    std::uint64_t transactions = 0;

    auto operator<=>(const Fence&) const = default;
  };

  enum class Standing : std::uint8_t { intact, partly_missing };

  [[nodiscard]] Result<Standing> watch(std::span<const std::string_view> targets);
  [[nodiscard]] Result<Standing> check_mark(std::string_view target, const Reply& stored);
  [[nodiscard]] Result<> greet();
  [[nodiscard]] Result<> restore_evicted();
  [[nodiscard]] Result<bool> execute(const CheckpointUpdate* checkpoint, const Fill& fill);
  [[nodiscard]] Failure lost(std::string_view what) const;

  Server& server_;
  std::string key_;
  std::uint64_t epoch_ = 0;
  Fence fence_;  ///< The furthest that the server is known to have held.
  std::map<std::string, std::string> records_;
  Marks claimed_;
  ServerFacts greeted_;
  std::uint64_t greeted_session_ = 0;
  Commands commands_;
};

}  // namespace leafcutter::redis
