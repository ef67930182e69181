#include "sinks/redis/ledger.h"

#include <fmt/format.h>

#include <array>

#include "base/log.h"

namespace leafcutter::redis {
namespace {

constexpr std::string_view record_prefix = "checkpoint:";

}  // namespace

Ledger::Ledger(Server& server, std::string_view pipeline, std::string_view sink)
    : server_(server), key_(fmt::format("_leafcutter:sink:{}:{}", pipeline, sink)) {}

Result<> Ledger::load() {
  LC_ASSIGN(const Reply hash, server_.connection.call({"HGETALL", key_}));
  for (std::size_t at = 0; at + 1 < hash.elements.size(); at += 2) {
    const std::string& field = hash.elements[at].text;
    const std::string& value = hash.elements[at + 1].text;
    if (field == "format") LC_TRY(check_format(number_in(value), server_));
    if (field == "epoch") fence_.epoch = number_in(value);
    if (field == "transactions") fence_.transactions = number_in(value);
    if (field.starts_with(record_prefix)) records_[field.substr(record_prefix.size())] = value;
  }
  return greet();
}

std::vector<Record> Ledger::records() const {
  std::vector<Record> records;
  records.reserve(records_.size());
  for (const auto& [key, value] : records_) records.push_back({key, value});
  return records;
}

Result<> Ledger::begin_epoch(std::uint64_t epoch) {
  epoch_ = epoch;
  return commit({}, nullptr, [](Transaction&) { return Result<>(); });
}

Result<> Ledger::commit(std::span<const std::string_view> targets,
                        const CheckpointUpdate* checkpoint, const Fill& fill) {
  // Reading any mark keeps them all from looking unused, and from being evicted for that.
  const std::string any_target = claimed_.empty() ? "" : claimed_.begin()->first;
  const std::array<std::string_view, 1> just_one{any_target};
  if (targets.empty() && !claimed_.empty()) targets = just_one;
  // Another sink's claim, or an eviction, undoes a WATCH without anything being wrong.
  constexpr int most_attempts = 12;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    LC_ASSIGN(const Standing standing, watch(targets));
    if (standing == Standing::partly_missing) {
      LC_TRY(restore_evicted());
    } else if (greeted_session_ != server_.connection.sessions()) {
      LC_TRY(greet());
    } else {
      LC_ASSIGN(const bool is_done, execute(checkpoint, fill));
      if (is_done) return {};
    }
  }
  return retry(
      fmt::format("our keys in Redis at {} keep being changed or evicted", server_.place()),
      "if this lasts, raise maxmemory or lower batch.bytes");
}

/// The transaction that follows fails if anything read here changes first. So one that arrives
/// late does nothing, whether its own retry has overtaken it or a later run has.
Result<Ledger::Standing> Ledger::watch(std::span<const std::string_view> targets) {
  commands_.clear();
  commands_.add({"WATCH", key_, marks_key});
  commands_.add({"HMGET", key_, "epoch", "transactions"});
  for (const std::string_view target : targets) commands_.add({"HGET", marks_key, target});
  LC_ASSIGN(const std::vector<Reply> replies, server_.connection.run(commands_));

  const std::vector<Reply>& fields = replies[1].elements;
  const Fence stored{number_in(fields.at(0).text), number_in(fields.at(1).text)};
  if (stored.epoch > epoch_) return superseded();
  if (stored < fence_ && stored != Fence()) return lost("has lost writes that it had accepted");
  Standing standing = stored < fence_ ? Standing::partly_missing : Standing::intact;
  // It is ahead after a transaction whose answer was lost.
  fence_ = std::max(fence_, stored);
  for (std::size_t at = 0; at < targets.size(); ++at) {
    LC_ASSIGN(const Standing of_mark, check_mark(targets[at], replies[2 + at]));
    standing = std::max(standing, of_mark);
  }
  return standing;
}

Result<Ledger::Standing> Ledger::check_mark(std::string_view target, const Reply& stored) {
  const auto ours = claimed_.find(target);
  if (ours == claimed_.end()) return halt(fmt::format("target \"{}\" was not claimed", target));
  LC_ASSIGN(std::optional<Mark> mark, parse_mark(stored, server_));
  if (!mark) return Standing::partly_missing;
  if (!mark->has_the_owner_of(ours->second)) {
    return halt(fmt::format(R"(pipeline "{}" has adopted "{}" in Redis at {})", mark->pipeline,
                            target, server_.place()),
                "give each pipeline a `target` of its own");
  }
  if (mark->epoch > epoch_) return superseded();
  ours->second = *std::move(mark);
  return Standing::intact;
}

/// A new connection may lead to a server that has our keys, but not the receipts.
Result<> Ledger::greet() {
  const std::uint64_t session = server_.connection.sessions();
  LC_ASSIGN(ServerFacts facts, server_.facts());
  for (const auto& [target, mark] : claimed_) LC_TRY(leave_receipt(server_, target, mark));
  // If it has connected again, this may be a server whose fence has not been seen.
  if (session != server_.connection.sessions()) facts.run_id.clear();
  greeted_ = std::move(facts);
  greeted_session_ = session;
  return {};
}

/// Starting over at each eviction would never finish a copy that is larger than the cache.
Result<> Ledger::restore_evicted() {
  const std::uint64_t session = server_.connection.sessions();
  LC_ASSIGN(const ServerFacts now, server_.facts());
  if (!now.evicts_any_key || now.run_id != greeted_.run_id ||
      now.evicted_keys == greeted_.evicted_keys) {
    return lost("has lost our marks or our checkpoint");
  }
  // The WATCH has ended with its connection.
  if (session != server_.connection.sessions()) return {};
  log::debug("Redis at {} has evicted our marks or our checkpoint", server_.place());
  const CheckpointUpdate whole{records()};
  const auto put_back_marks = [&](Transaction& transaction) -> Result<> {
    for (const auto& [target, mark] : claimed_) {
      transaction.commands.add({"HSETNX", marks_key, target, mark.json()});
    }
    return {};
  };
  LC_ASSIGN(const bool is_done, execute(&whole, put_back_marks));
  if (is_done) greeted_.evicted_keys = now.evicted_keys;
  return {};
}

Result<bool> Ledger::execute(const CheckpointUpdate* checkpoint, const Fill& fill) {
  const CheckpointUpdate none;
  const CheckpointUpdate& update = checkpoint != nullptr ? *checkpoint : none;
  const Fence next{epoch_, fence_.transactions + 1};
  commands_.clear();
  commands_.add({"MULTI"});
  Transaction transaction{commands_};
  LC_TRY(fill(transaction));
  for (const auto& [target, mark] : transaction.changed_marks) {
    commands_.add({"HSET", marks_key, target, mark.json()});
  }
  if (update.replaces_all) commands_.add({"UNLINK", key_});
  commands_.add({"HSET", key_, "format", std::to_string(format_version), "epoch",
                 std::to_string(next.epoch), "transactions", std::to_string(next.transactions)});
  for (const Record& record : update.records) {
    commands_.add({"HSET", key_, std::string(record_prefix) + record.key, record.value});
  }
  commands_.add({"EXEC"});
  LC_ASSIGN(const std::vector<Reply> replies, server_.connection.proceed(commands_));
  if (replies.back().is_nil()) return false;

  fence_ = next;
  if (update.replaces_all) records_.clear();
  for (const Record& record : update.records) records_[record.key] = record.value;
  for (const auto& [target, mark] : transaction.changed_marks) claimed_[target] = mark;
  for (const auto& [target, mark] : transaction.changed_marks) {
    LC_TRY(leave_receipt(server_, target, mark));
  }
  return true;
}

Failure Ledger::superseded() const {
  return halt("this run is superseded: a later one has taken over Redis at " + server_.place(),
              "run only one process for each pipeline name");
}

Failure Ledger::lost(std::string_view what) const {
  return halt(fmt::format("Redis at {} {}", server_.place(), what), {}, Cause::target_gone);
}

}  // namespace leafcutter::redis
