#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "config/redis_url.h"

namespace leafcutter::redis {

/// A stream of bytes, with or without TLS. libcurl makes it, since hiredis is often built without
/// TLS, and checks no host name even with it. Useless after a failure.
class Socket {
 public:
  [[nodiscard]] static Result<Socket> open(const RedisUrl& url);

  /// What follows must be done within the URL's timeout from now.
  void start_exchange();
  [[nodiscard]] Result<> send(std::string_view bytes);
  /// Waits for at least one byte, and returns the part of `buffer` that it filled.
  [[nodiscard]] Result<std::string_view> receive(std::span<char> buffer);
  /// Whether the server has neither hung up nor sent anything. Does not wait.
  [[nodiscard]] bool is_quiet();

 private:
  explicit Socket(const RedisUrl& url);

  [[nodiscard]] Result<> wait_for(short event) const;
  [[nodiscard]] Failure lost() const;

  std::unique_ptr<void, void (*)(void*)> handle_;
  int descriptor_ = -1;
  std::string place_;
  bool uses_tls_;
  Duration timeout_;
  std::chrono::steady_clock::time_point deadline_;
};

}  // namespace leafcutter::redis
