#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "bson/key.h"
#include "sinks/redis/server.h"
#include "sinks/roster.h"

namespace leafcutter::redis {

/// A hash of the marks of every pipeline, by target.
inline constexpr std::string_view marks_key = "_leafcutter:marks";
inline constexpr std::uint64_t format_version = 1;

struct Mark {
  std::string pipeline;
  std::string deployment;
  std::string collection;
  std::string sink;  ///< Under whose name the holders have their fences.
  Roster roster;
  bson::KeyType key_type = bson::KeyType::none;

  [[nodiscard]] static Mark of(const Owner& owner, const Route& route) {
    return {owner.pipeline, owner.deployment, route.source.text()};
  }
  [[nodiscard]] bool has_the_owner_of(const Mark& other) const {
    return pipeline == other.pipeline && deployment == other.deployment &&
           collection == other.collection;
  }
  [[nodiscard]] std::string json() const;
};

/// A key that never stays, but is touched with each change of the target's mark, or of one that
/// could nest with it. A WATCH of all marks would be undone by any claim of any process.
[[nodiscard]] std::string guard_of(std::string_view target);

[[nodiscard]] Result<> check_format(std::uint64_t format, const Server& server);

/// Nothing for nil. A text that cannot be read is the mark of nobody we know.
[[nodiscard]] Result<std::optional<Mark>> parse_mark(const Reply& stored, const Server& server);
[[nodiscard]] Result<std::optional<Mark>> load_mark(Server& server, std::string_view target);
[[nodiscard]] Result<std::vector<Mark>> load_marks(Server& server);

/// Refuses `a` beside a marked `a:b`, and the reverse: the `_id` "b:1" of one would have the key of
/// the `_id` 1 of the other, and a sweep of `a` would remove all of `a:b`.
[[nodiscard]] Result<> check_nesting(Server& server, std::string_view target);
[[nodiscard]] Failure nested(const Server& server, std::string_view target, std::string_view other);

/// Under an `allkeys` policy a mark can be evicted before the keys that it covers. The script cache
/// is beyond eviction, so an empty script that is named after the mark stays behind as a receipt.
/// A user that may not load scripts goes without.
[[nodiscard]] Result<> leave_receipt(Server& server, std::string_view target, const Mark& mark);
/// The key type that the owner of `mark` has left a receipt for, if it has left any.
[[nodiscard]] Result<std::optional<bson::KeyType>> find_receipt(Server& server,
                                                                std::string_view target, Mark mark);

}  // namespace leafcutter::redis
