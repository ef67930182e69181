#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"

/// The store on a server. All that it means is written once, over a Table, which is all that
/// MongoDB or Redis has to provide.
namespace leafcutter::server_state {

/// Keys are printable ASCII; values are any bytes.
using Entries = std::map<std::string, std::string>;

/// Every commit replaces this entry, so it also tells whether anything has changed.
inline constexpr std::string_view head_key = "head";

struct Commit {
  std::optional<std::string> old_head;  ///< Nothing: the table is empty.
  std::string new_head;
  std::map<std::string, std::optional<std::string>> writes;  ///< Nothing: the key is removed.
  /// Otherwise the server may answer before it is on disk, if it then loses only whole commits, the
  /// latest first.
  bool must_last = false;
};

/// One pipeline name's entries, in the order of their keys. Used by one thread at a time. Any call
/// may be the first to reach the server, and refuses one that is unfit to hold state.
class Table {
 public:
  virtual ~Table() = default;

  /// For messages: where it is, without the server's address.
  [[nodiscard]] virtual std::string place() const = 0;
  /// By the server's clock.
  [[nodiscard]] virtual Result<WallTime> now() = 0;

  /// Those that exist.
  [[nodiscard]] virtual Result<Entries> get(std::span<const std::string> keys) = 0;
  /// The first `limit`, which is not 0.
  [[nodiscard]] virtual Result<Entries> scan(const std::string& from, const std::string& before,
                                             std::int32_t limit) = 0;
  /// With the head.
  [[nodiscard]] virtual Result<std::int64_t> count() = 0;
  /// All or nothing. False if the head is no longer the old one, or another commit is under way.
  [[nodiscard]] virtual Result<bool> commit(const Commit& commit) = 0;

  /// Bytes that no other object has, here or in any process.
  [[nodiscard]] virtual Result<std::string> client_id() = 0;
  /// Ends a commit that this client has left unfinished, if that would hold up others.
  [[nodiscard]] virtual Result<> expel(const std::string& client_id) = 0;
};

/// Any bytes as one part of a key: percent-encoded, and so without a `/`.
[[nodiscard]] std::string key_part(std::string_view bytes);

/// The first key above all that start with `prefix`, which ends in `/`.
[[nodiscard]] std::string end_of(std::string prefix);

}  // namespace leafcutter::server_state
