#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/redis_url.h"

/// Redis 6 or later, on one primary.
namespace leafcutter::redis {

/// The values of Error::code: what a caller may want to tell apart.
enum Refusal : std::uint8_t { not_permitted = 1, wrong_type, unknown_command, out_of_memory };

/// What becomes of a command on a key that holds another type of value.
enum class OtherTypes : std::uint8_t { fail, give_nil };

struct Reply {
  enum class Kind : std::uint8_t { nil, integer, text, array };

  Kind kind = Kind::nil;
  std::int64_t integer = 0;
  std::string text;
  std::vector<Reply> elements;

  [[nodiscard]] bool is_nil() const { return kind == Kind::nil; }
};

/// Commands to be sent in one go. Arguments are any bytes, and are copied.
class Commands {
 public:
  void add(std::span<const std::string_view> arguments);
  void add(std::initializer_list<std::string_view> arguments) { add(std::span(arguments)); }
  /// Starts a command, to be followed by just so many calls of argument(). The first is its name.
  void begin(std::size_t arguments);
  void argument(std::string_view bytes);
  /// Keeps the memory, unless it is a lot.
  void clear();

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  void append_length(char type, std::size_t length);

  std::string bytes_;
  std::size_t count_ = 0;
};

/// Used by one thread at a time. It connects and logs in when first used, and again after the
/// connection has failed; it never sends a command twice. Redis Cluster and Sentinel are refused.
///
/// An error reply, also one inside an array, fails the whole call, though the other commands have
/// run. The failure holds none of the server's text, so a script should return what it has to say.
class Connection {
 public:
  explicit Connection(RedisUrl url);
  Connection(Connection&&) noexcept;
  Connection& operator=(Connection&&) noexcept;
  ~Connection();

  /// One reply for each command.
  [[nodiscard]] Result<std::vector<Reply>> run(const Commands& commands);
  /// Like run(), but only on the connection of the last call, as what follows a WATCH must be.
  [[nodiscard]] Result<std::vector<Reply>> proceed(const Commands& commands,
                                                   OtherTypes other_types = OtherTypes::fail);

  [[nodiscard]] Result<Reply> call(std::span<const std::string_view> arguments);
  [[nodiscard]] Result<Reply> call(std::initializer_list<std::string_view> arguments) {
    return call(std::span(arguments));
  }

  /// How often it has connected. While that stays the same, so does the server.
  [[nodiscard]] std::uint64_t sessions() const { return sessions_; }

 private:
  class Session;

  [[nodiscard]] Result<> open();

  RedisUrl url_;
  std::unique_ptr<Session> session_;
  std::uint64_t sessions_ = 0;
};

}  // namespace leafcutter::redis
