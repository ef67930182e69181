#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/redis.h"

namespace leafcutter::redis {

/// From INFO. A user that may not ask takes each connection for a new server that evicts nothing.
struct ServerFacts {
  std::string run_id;  ///< Changes with a restart or a failover.
  bool evicts_any_key = false;
  std::uint64_t evicted_keys = 0;
};

/// For the first so many keys, and at least one. Empty for a value that is no string.
using Values = std::vector<std::optional<std::string>>;

struct ScanStep {
  std::vector<Reply> found;
  std::string cursor = "0";  ///< Also at the end.

  [[nodiscard]] bool is_last() const { return cursor == "0"; }
};

/// A connection, and the questions that the sink asks on it. Used by one thread at a time.
class Server {
 public:
  explicit Server(const RedisUrl& url)
      : connection(url), place_(url.place()), database_(url.database) {}

  [[nodiscard]] Result<ServerFacts> facts();
  /// Nil if an ACL or the server's configuration keeps the command from this user.
  [[nodiscard]] Result<Reply> call_if_allowed(std::initializer_list<std::string_view> command);

  // Those above connect if need be. These do not, so the same server answers, under the same WATCH.

  /// A step through the keys under `target`, which often finds none.
  [[nodiscard]] Result<ScanStep> scan(std::string_view target, std::string_view cursor);
  /// Reads few enough to bound the memory.
  [[nodiscard]] Result<Values> values(std::span<const std::string> keys);
  [[nodiscard]] Result<Reply> ask(std::initializer_list<std::string_view> command);

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] std::uint32_t database() const { return database_; }

  Connection connection;

 private:
  std::string place_;
  std::uint32_t database_;
  std::set<std::string, std::less<>> withheld_;
};

/// Zero for what is no number.
[[nodiscard]] std::uint64_t number_in(std::string_view text);

}  // namespace leafcutter::redis
