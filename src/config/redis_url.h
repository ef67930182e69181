#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "config/destinations.h"

namespace leafcutter {

/// `redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE][?OPTION=VALUE&…]`, taken apart. The options
/// are `timeout_ms` and, with TLS, `ca_file`, `cert_file` and `key_file`.
struct RedisUrl {
  std::string host;  ///< In lower case. An IPv6 address keeps its brackets.
  std::uint16_t port = 6379;
  std::uint32_t database = 0;
  std::string user;
  std::string password;
  bool uses_tls = false;
  TlsConfig tls;
  Duration timeout = std::chrono::seconds(30);  ///< For one exchange.

  /// A failure is bad input. It quotes nothing of `text`, and names no file or line.
  [[nodiscard]] static Result<RedisUrl> parse(std::string_view text);

  /// `HOST:PORT/DATABASE`, which is safe to show.
  [[nodiscard]] std::string place() const;
};

}  // namespace leafcutter
