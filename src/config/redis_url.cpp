#include "config/redis_url.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "config/spelling.h"

namespace leafcutter {
namespace {

constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view encoding_hint =
    "write % / ? # in a password or an option as %25 %2F %3F %23";

/// What stands before the first `separator`, and what stands behind it.
std::pair<std::string_view, std::string_view> cut(std::string_view text, char separator) {
  const std::size_t at = text.find(separator);
  if (at == nowhere) return {text, {}};
  return {text.substr(0, at), text.substr(at + 1)};
}

template <class Number>
std::optional<Number> number(std::string_view text, int base = 10) {
  Number value = 0;
  const char* const last = std::to_address(text.end());
  const auto [end, failure] = std::from_chars(std::to_address(text.begin()), last, value, base);
  return failure == std::errc() && end == last ? std::optional(value) : std::nullopt;
}

Result<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (std::size_t at = text.find('%'); at != nowhere; at = text.find('%')) {
    const std::string_view digits = text.substr(at + 1, 2);
    const auto byte = number<std::uint8_t>(digits, 16);
    if (digits.size() != 2 || !byte) {
      return bad_input("the Redis URL has a stray %", std::string(encoding_hint));
    }
    decoded.append(text.substr(0, at)).push_back(static_cast<char>(*byte));
    text.remove_prefix(at + 3);
  }
  return decoded.append(text);
}

Result<> read_login(std::string_view login, RedisUrl& url) {
  // Some clients take a lone word for the password, and others for the user.
  if (!login.contains(':')) {
    return bad_input("the Redis URL has no colon before its @",
                     "write :PASSWORD@HOST or USER:PASSWORD@HOST");
  }
  const auto [user, password] = cut(login, ':');
  LC_ASSIGN(url.user, percent_decoded(user));
  LC_ASSIGN(url.password, percent_decoded(password));
  return {};
}

Result<> read_address(std::string_view address, RedisUrl& url) {
  if (address.contains(',')) {
    return bad_input("the Redis URL names several hosts, but Redis Cluster is not supported",
                     "name one primary");
  }
  const std::size_t colon = address.rfind(':');
  if (colon != nowhere && !address.ends_with(']')) {
    url.port = number<std::uint16_t>(address.substr(colon + 1)).value_or(0);
    if (url.port == 0) return bad_input("the port in the Redis URL is not from 1 to 65535");
    address = address.substr(0, colon);
  }
  url.host = ascii_lower(address);
  const bool is_ipv6 = address.starts_with('[') && address.ends_with(']');
  const std::string_view bare =
      is_ipv6 ? std::string_view(url.host).substr(1, address.size() - 2) : url.host;
  const char* const legal =
      is_ipv6 ? "0123456789abcdef:." : "0123456789abcdefghijklmnopqrstuvwxyz.-_";
  if (bare.empty() || bare.find_first_not_of(legal) != nowhere) {
    return bad_input("the Redis URL has no valid host", "write it like redis://localhost:6379");
  }
  return {};
}

Result<> read_option(std::string_view name, const std::string& value, RedisUrl& url) {
  if (name == "timeout_ms") {
    url.timeout = Duration(number<std::uint32_t>(value).value_or(0));
    if (url.timeout > Duration{}) return {};
    return bad_input("timeout_ms in the Redis URL is not a number above 0");
  }
  std::filesystem::path* const file = name == "ca_file"     ? &url.tls.ca_file
                                      : name == "cert_file" ? &url.tls.cert_file
                                      : name == "key_file"  ? &url.tls.key_file
                                                            : nullptr;
  if (file == nullptr) {
    return bad_input("the Redis URL has an unknown option",
                     "there are timeout_ms, ca_file, cert_file and key_file");
  }
  if (!url.uses_tls) {
    return bad_input(fmt::format("{} does nothing without TLS", name), "use rediss://");
  }
  *file = value;
  return {};
}

}  // namespace

Result<RedisUrl> RedisUrl::parse(std::string_view text) {
  RedisUrl url;
  url.uses_tls = text.starts_with("rediss://");
  if (!url.uses_tls && !text.starts_with("redis://")) {
    return bad_input("a Redis URL starts with redis:// or rediss://");
  }
  text.remove_prefix(text.find("//") + 2);
  // Otherwise the first part of such a password would be shown as the host.
  if (const std::size_t at = text.rfind('@'); at != nowhere) {
    if (text.find_first_of("/?#") < at) {
      return bad_input("the Redis URL has / ? or # before an @", std::string(encoding_hint));
    }
    LC_TRY(read_login(text.substr(0, at), url));
    text.remove_prefix(at + 1);
  }
  auto [location, options] = cut(text, '?');
  const auto [address, database] = cut(location, '/');
  LC_TRY(read_address(address, url));
  if (!database.empty()) {
    const auto index = number<std::uint32_t>(database);
    if (!index) return bad_input("the database in the Redis URL is not a number");
    url.database = *index;
  }
  while (!options.empty()) {
    const auto [option, rest] = cut(options, '&');
    const auto [name, encoded] = cut(option, '=');
    LC_ASSIGN(const std::string value, percent_decoded(encoded));
    LC_TRY(read_option(name, value, url));
    options = rest;
  }
  return url;
}

std::string RedisUrl::place() const { return fmt::format("{}:{}/{}", host, port, database); }

}  // namespace leafcutter
