#include "state/redis_table.h"

#include <fmt/format.h>

#include <charconv>
#include <random>

#include "base/log.h"
#include "clients/redis.h"

namespace leafcutter::server_state {
namespace {

using redis::Commands;
using redis::Reply;

constexpr std::string_view sync_hint = "set appendonly yes, and appendfsync always or everysec";

std::string_view field_of(std::string_view info, std::string_view name) {
  const std::size_t at = info.find(fmt::format("\n{}:", name));
  if (at == std::string_view::npos) return {};
  info.remove_prefix(at + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

std::int64_t leading_number(std::string_view text) {
  std::int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

// The bounds of the members whose keys are `key` or more, below `key`, and up to `key`.
std::string from_key(std::string_view key) { return fmt::format("[{}", key); }
std::string before_key(std::string_view key) { return fmt::format("({}", key); }
std::string through_key(std::string_view key) { return fmt::format("({}\1", key); }

Entries entries_of(std::span<const Reply> ranges) {
  Entries entries;
  for (const Reply& range : ranges) {
    for (const Reply& member : range.elements) {
      const std::size_t end = member.text.find('\0');
      entries.emplace(member.text.substr(0, end), member.text.substr(end + 1));
    }
  }
  return entries;
}

std::string random_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

class RedisTable final : public Table {
 public:
  RedisTable(RedisUrl url, const std::string& pipeline)
      : sync_timeout_(url.timeout / 2),
        connection_(std::move(url)),
        key_("_leafcutter:state:" + key_part(pipeline)) {}

  [[nodiscard]] std::string place() const override { return "Redis (the key " + key_ + ')'; }

  Result<WallTime> now() override {
    LC_ASSIGN(const Reply time, connection_.call({"TIME"}));
    if (time.elements.size() != 2) return halt("Redis does not tell its time");
    return WallTime(Duration(leading_number(time.elements[0].text) * 1000 +
                             leading_number(time.elements[1].text) / 1000));
  }

  Result<Entries> get(std::span<const std::string> keys) override {
    Commands commands;
    for (const std::string& key : keys) ask_for(commands, key);
    LC_ASSIGN(const auto ranges, connection_.run(commands));
    return entries_of(ranges);
  }

  Result<Entries> scan(const std::string& from, const std::string& before,
                       std::int32_t limit) override {
    LC_ASSIGN(const Reply range,
              connection_.call({"ZRANGEBYLEX", key_, from_key(from), before_key(before), "LIMIT",
                                "0", std::to_string(limit)}));
    return entries_of({&range, 1});
  }

  Result<std::int64_t> count() override {
    LC_ASSIGN(const Reply size, connection_.call({"ZCARD", key_}));
    return size.integer;
  }

  Result<bool> commit(const Commit& commit) override {
    if (!is_examined_ || commit.must_last) LC_TRY(examine());
    // Put together first, so that the WATCH is short.
    const Commands transaction = transaction_for(commit);
    Commands watch;
    watch.add({"UNWATCH"});
    watch.add({"WATCH", key_});
    ask_for(watch, head_key);
    LC_ASSIGN(const auto watched, connection_.run(watch));
    const Entries head = entries_of(watched);
    if (commit.old_head != (head.empty() ? std::nullopt : std::optional(head.begin()->second))) {
      return false;
    }
    LC_ASSIGN(const auto replies, connection_.proceed(transaction));
    if (replies.back().is_nil()) return false;
    if (commit.must_last && syncs_later_) LC_TRY(wait_for_disk());
    return true;
  }

  Result<std::string> client_id() override { return id_; }
  Result<> expel(const std::string& /*client_id*/) override { return {}; }

 private:
  void ask_for(Commands& commands, std::string_view key) const {
    commands.add({"ZRANGEBYLEX", key_, from_key(key), through_key(key)});
  }

  [[nodiscard]] Commands transaction_for(const Commit& commit) const {
    Commands commands;
    const auto write = [&](std::string_view key, const std::optional<std::string>& value) {
      commands.add({"ZREMRANGEBYLEX", key_, from_key(key), through_key(key)});
      if (value) commands.add({"ZADD", key_, "0", std::string(key) + '\0' + *value});
    };
    commands.add({"MULTI"});
    write(head_key, commit.new_head);
    for (const auto& [key, value] : commit.writes) write(key, value);
    commands.add({"EXEC"});
    return commands;
  }

  /// Repeated, since the address may lead to another server by now.
  Result<> examine() {
    LC_ASSIGN(const Reply info, connection_.call({"INFO"}));
    if (field_of(info.text, "maxmemory_policy").starts_with("allkeys-")) {
      return halt("the state cannot be kept in a Redis whose maxmemory-policy may evict any key",
                  "set it to noeviction or a volatile-* policy, or keep the state elsewhere");
    }
    const bool has_file = field_of(info.text, "aof_enabled") == "1";
    if (has_file && !fsync_) {
      LC_ASSIGN(fsync_, read_fsync_setting());
    }
    // WAITAOF came with 7.2.
    const std::string_view version = field_of(info.text, "redis_version");
    const std::pair release{leading_number(version),
                            leading_number(version.substr(version.find('.') + 1))};
    syncs_later_ = has_file && fsync_ == "everysec" && release >= decltype(release){7, 2};
    if (!std::exchange(is_examined_, true) && !syncs_later_ && !(has_file && fsync_ == "always")) {
      log::warning("Redis may lose the latest state if it or its machine fails; {}", sync_hint);
    }
    return {};
  }

  Result<std::string> read_fsync_setting() {
    const auto setting = connection_.call({"CONFIG", "GET", "appendfsync"});
    if (!setting && setting.error().remedy == Remedy::retry) return Failure(setting.error());
    // Hosted services forbid CONFIG, and this is the default.
    return setting && setting->elements.size() == 2 ? setting->elements[1].text : "everysec";
  }

  Result<> wait_for_disk() {
    Commands wait;
    wait.add({"WAITAOF", "1", "0", std::to_string(sync_timeout_.count() + 1)});
    LC_ASSIGN(const auto replies, connection_.proceed(wait));
    const std::vector<Reply>& synced = replies.front().elements;
    if (!synced.empty() && synced.front().integer == 1) return {};
    fsync_.reset();
    return retry("Redis has not written the state to its disk in time", std::string(sync_hint));
  }

  const Duration sync_timeout_;
  redis::Connection connection_;
  const std::string key_;
  const std::string id_ = random_id();
  bool is_examined_ = false;
  std::optional<std::string> fsync_;
  bool syncs_later_ = false;
};

}  // namespace
}  // namespace leafcutter::server_state

leafcutter::Result<std::unique_ptr<leafcutter::server_state::Table>> leafcutter::open_redis_table(
    const StateConfig& state, const std::string& pipeline) {
  LC_ASSIGN(RedisUrl url, RedisUrl::parse(state.url));
  return std::make_unique<server_state::RedisTable>(std::move(url), pipeline);
}
