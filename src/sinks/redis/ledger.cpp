#include "sinks/redis/ledger.h"

#include <fmt/format.h>

#include "base/log.h"

namespace leafcutter::redis {
namespace {

constexpr std::string_view record_prefix = "checkpoint:";

/// `name` is a holder's or a book's.
std::string key_of(std::string_view pipeline, std::string_view sink, std::string_view name) {
  return fmt::format("_leafcutter:sink:{}:{}{}{}", pipeline, sink, name.empty() ? "" : ":", name);
}

}  // namespace

Ledger::Ledger(Server& server, const Owner& owner, std::string sink, std::string setup)
    : server_(server),
      sink_(std::move(sink)),
      setup_(std::move(setup)),
      fence_key_(key_of(owner.pipeline, sink_, owner.holder)),
      book_key_(key_of(owner.pipeline, sink_, owner.book)),
      holding_{owner.holder} {}

Result<> Ledger::load() {
  LC_ASSIGN(const Reply hash, server_.connection.call({"HGETALL", book_key_}));
  has_book_ = !hash.elements.empty();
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
  holding_.epoch = epoch;
  // A worker's waits for its first claim: only a roster can tell others that it is to be removed.
  if (!has_own_book()) return {};
  return commit({}, nullptr, [](Transaction&) { return Result<>(); });
}

Result<Roster> Ledger::enter(const Mark& found, Tenancy tenancy, const Route& route,
                             Commands& commands, const Inspections& inspections) {
  Roster roster = found.roster;
  LC_ASSIGN(const std::vector<Holding> displaced,
            inspections.claim(roster, tenancy, holding_, route, setup_));
  for (const auto& [holder, epoch] : displaced) {
    const std::string key = key_of(found.pipeline, found.sink, holder);
    if (key == fence_key_) continue;
    LC_ASSIGN(const Reply stored, server_.ask({"HGET", key, "epoch"}));
    // This also undoes its WATCH. A worker's hash holds nothing else, and goes.
    if (number_in(stored.text) == epoch) commands.add({"HDEL", key, "epoch", "transactions"});
  }
  shares_[route.target] = route.share;
  return roster;
}

Result<> Ledger::commit(Scope scope, const CheckpointUpdate* checkpoint, const Fill& fill) {
  // Reading any mark keeps them all from looking unused, and from being evicted for that.
  if (scope.targets.empty() && !claimed_.empty()) scope.targets = {claimed_.begin()->first};
  // An eviction, or another's claim of a guarded target, undoes a WATCH with nothing being wrong.
  const int most_attempts = scope.guarded.empty() ? 12 : 100;
  for (int attempt = 0; attempt < most_attempts; ++attempt) {
    LC_ASSIGN(const Standing standing, watch(scope));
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

/// The transaction that follows fails if the fence or a guarded mark changes first. So one that
/// arrives late does nothing, whether its own retry has overtaken it or another holder has.
Result<Ledger::Standing> Ledger::watch(const Scope& scope) {
  const std::vector<std::string_view>& targets = scope.targets;
  commands_.clear();
  commands_.begin(2 + scope.guarded.size());
  commands_.argument("WATCH");
  commands_.argument(fence_key_);
  for (const std::string_view target : scope.guarded) commands_.argument(guard_of(target));
  commands_.add({"HMGET", fence_key_, "epoch", "transactions"});
  for (const std::string_view target : targets) commands_.add({"HGET", marks_key, target});
  LC_ASSIGN(const std::vector<Reply> replies, server_.connection.run(commands_));

  const std::vector<Reply>& fields = replies[1].elements;
  const Fence stored{number_in(fields.at(0).text), number_in(fields.at(1).text)};
  if (stored.epoch > holding_.epoch) return superseded("Redis at " + server_.place());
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
  const Share& share = shares_.find(target)->second;
  if (mark->roster.supersedes(holding_, share)) return superseded("Redis at " + server_.place());
  // Another holder has made it again, or has put back an old version that was evicted.
  const bson::KeyType type = ours->second.key_type;
  if (!mark->roster.holds(holding_, share) ||
      (type != bson::KeyType::none && type != mark->key_type)) {
    return Standing::partly_missing;
  }
  ours->second = *std::move(mark);
  return Standing::intact;
}

/// A new connection may lead to a server that has our keys, but not the receipts.
Result<> Ledger::greet() {
  const std::uint64_t session = server_.connection.sessions();
  LC_ASSIGN(ServerFacts facts, server_.facts());
  // Without a fence yet, nothing else would show that the checkpoint was read before a set-back.
  if (greeted_session_ != 0 && !has_own_book() && claimed_.empty() &&
      facts.run_id != greeted_.run_id) {
    return lost("has restarted");
  }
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
  commands_.clear();
  commands_.add({"WATCH", marks_key});
  for (const auto& [target, mark] : claimed_) commands_.add({"HGET", marks_key, target});
  LC_ASSIGN(const std::vector<Reply> stored, server_.connection.proceed(commands_));
  // A claim of any of our targets removes our fence too.
  for (std::size_t at = 0; const auto& [target, mark] : claimed_) {
    LC_TRY(check_mark(target, stored[++at]));
  }
  LC_ASSIGN(const ServerFacts now, server_.facts());
  if (!now.evicts_any_key || now.run_id != greeted_.run_id ||
      now.evicted_keys == greeted_.evicted_keys) {
    return lost("has lost our marks or our checkpoint");
  }
  // The WATCH has ended with its connection.
  if (session != server_.connection.sessions()) return {};
  log::debug("Redis at {} has evicted our marks or our checkpoint", server_.place());
  // In a shared book, others may have newer ones.
  const CheckpointUpdate whole{has_own_book() ? records() : std::vector<Record>()};
  const auto put_back_marks = [&](Transaction& transaction) -> Result<> {
    for (std::size_t at = 0; const auto& [target, mark] : claimed_) {
      LC_TRY(mend_mark(target, stored[++at], transaction));
    }
    return {};
  };
  LC_ASSIGN(const bool is_done, execute(&whole, put_back_marks));
  if (is_done) greeted_.evicted_keys = now.evicted_keys;
  return {};
}

/// Each holder adds what it knows to what the first has put back.
Result<> Ledger::mend_mark(const std::string& target, const Reply& stored,
                           Transaction& transaction) {
  LC_ASSIGN(const Standing standing, check_mark(target, stored));
  if (standing == Standing::intact) return {};
  const Mark& ours = claimed_.at(target);
  LC_ASSIGN(const std::optional<Mark> found, parse_mark(stored, server_));
  Mark& mark = transaction.changed_marks[target] = found.value_or(ours);
  if (mark.key_type == bson::KeyType::none) mark.key_type = ours.key_type;
  if (ours.key_type != bson::KeyType::none && ours.key_type != mark.key_type) {
    return lost("has lost our marks");
  }
  const Route route{.target = target, .share = shares_.at(target)};
  LC_ASSIGN(mark.roster, enter(mark, Tenancy::ours, route, transaction.commands));
  return {};
}

Result<bool> Ledger::execute(const CheckpointUpdate* checkpoint, const Fill& fill) {
  const CheckpointUpdate none;
  const CheckpointUpdate& update = checkpoint != nullptr ? *checkpoint : none;
  const Fence next{holding_.epoch, fence_.transactions + 1};
  commands_.clear();
  commands_.add({"MULTI"});
  Transaction transaction{commands_};
  LC_TRY(fill(transaction));
  for (const auto& [target, mark] : transaction.changed_marks) {
    commands_.add({"HSET", marks_key, target, mark.json()});
    commands_.add({"SET", guard_of(target), ""});
    commands_.add({"UNLINK", guard_of(target)});
  }
  if (update.replaces_all) commands_.add({"UNLINK", book_key_});
  commands_.add({"HSET", book_key_, "format", std::to_string(format_version)});
  commands_.add({"HSET", fence_key_, "epoch", std::to_string(next.epoch), "transactions",
                 std::to_string(next.transactions)});
  for (const Record& record : update.records) {
    commands_.add({"HSET", book_key_, std::string(record_prefix) + record.key, record.value});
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

Failure Ledger::lost(std::string_view what) const {
  return halt(fmt::format("Redis at {} {}", server_.place(), what), {}, Cause::target_gone);
}

}  // namespace leafcutter::redis
