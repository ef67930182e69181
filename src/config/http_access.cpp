#include "config/http_access.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace leafcutter::config {
namespace {

bool is_visible(unsigned char c) { return c > ' ' && c != 0x7f; }

/// A block scalar, or a secret read from a file, ends in a line break.
std::string trimmed(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text;
}

/// It goes into a header, where a line break would start another.
Result<std::string> as_token(std::string text, std::string_view name, const Location& location) {
  text = trimmed(std::move(text));
  if (std::ranges::all_of(text, is_visible)) return text;
  return location.refuse(fmt::format("\"{}\" holds a space or a control character", name),
                         "give the bare value, on one line");
}

Result<std::string> read_token(const Node& node) {
  LC_ASSIGN(std::string text, read_text(node));
  return as_token(std::move(text), node.key, node.location);
}

Result<std::string> read_aws_name(const Node& node) {
  LC_ASSIGN(std::string name, read_text(node));
  if (name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) {
    return name;
  }
  return node.location.refuse(fmt::format("\"{}\" is not a name of AWS", node.key),
                              "write it like eu-west-1 or es");
}

Result<> check_needs(const Node& sink, std::string_view key, std::string_view needed) {
  const Node* node = sink.find(key);
  if (node == nullptr || sink.find(needed) != nullptr) return {};
  return node->location.refuse(fmt::format(R"("{}" needs "{}")", key, needed),
                               fmt::format("add it, or remove \"{}\"", key));
}

Result<> check_one_login(const Node& sink) {
  const Node* chosen = nullptr;
  for (const std::string_view key : {"user", "api_key", "aws_region"}) {
    const Node* node = sink.find(key);
    if (node == nullptr) continue;
    if (chosen != nullptr) {
      return node->location.refuse(
          fmt::format(R"("{}" and "{}" are two ways to log in)", chosen->key, key), "keep one");
    }
    chosen = node;
  }
  LC_TRY(check_needs(sink, "user", "password"));
  LC_TRY(check_needs(sink, "password", "user"));
  LC_TRY(check_needs(sink, "aws_service", "aws_region"));
  LC_TRY(check_needs(sink, "aws_access_key_id", "aws_region"));
  LC_TRY(check_needs(sink, "aws_access_key_id", "aws_secret_access_key"));
  LC_TRY(check_needs(sink, "aws_secret_access_key", "aws_access_key_id"));
  return check_needs(sink, "aws_session_token", "aws_access_key_id");
}

Result<AwsSigning> read_aws(const Node& sink, const Node& region, std::string_view service,
                            const Environment& environment) {
  AwsSigning aws{.service = std::string(service)};
  LC_ASSIGN(aws.region, read_aws_name(region));
  if (service.empty()) LC_TRY(check_needs(sink, "aws_region", "aws_service"));
  LC_TRY(read_optional(sink, "aws_service", aws.service, read_aws_name));
  if (sink.find("aws_access_key_id") != nullptr) {
    LC_TRY(read_optional(sink, "aws_access_key_id", aws.access_key_id, read_token));
    LC_TRY(read_optional(sink, "aws_secret_access_key", aws.secret_access_key, read_token));
    LC_TRY(read_optional(sink, "aws_session_token", aws.session_token, read_token));
    return aws;
  }
  const auto variable = [&](const std::string& name) {
    return as_token(environment(name).value_or(""), name, region.location);
  };
  LC_ASSIGN(aws.access_key_id, variable("AWS_ACCESS_KEY_ID"));
  LC_ASSIGN(aws.secret_access_key, variable("AWS_SECRET_ACCESS_KEY"));
  LC_ASSIGN(aws.session_token, variable("AWS_SESSION_TOKEN"));
  if (!aws.access_key_id.empty() && !aws.secret_access_key.empty()) return aws;
  return region.location.refuse("\"aws_region\" needs keys to sign with",
                                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or add "
                                "aws_access_key_id and aws_secret_access_key");
}

bool is_host_and_port(std::string_view text) {
  const std::size_t colon = text.find(':', text.starts_with('[') ? text.find(']') : 0);
  const std::string_view host = text.substr(0, colon);
  if (host.empty() || host.find_first_of("@,\\") != std::string_view::npos) return false;
  if (colon == std::string_view::npos) return true;
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), port);
  return error == std::errc() && end == text.end() && port != 0;
}

}  // namespace

Result<Duration> read_timeout(const Node& node) {
  LC_ASSIGN(const Duration timeout, read_duration(node, "60m"));
  if (timeout > Duration::zero()) return timeout;
  return node.location.refuse("\"timeout\" must be above zero", "write it like 30s");
}

Words with_http_keys(Words own) {
  own.insert(own.end(),
             {"user", "password", "api_key", "aws_region", "aws_service", "aws_access_key_id",
              "aws_secret_access_key", "aws_session_token", "tls", "timeout"});
  return own;
}

std::optional<std::string> aws_variable(const std::string& name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no variable is set once there are threads.
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? std::optional<std::string>(value) : std::nullopt;
}

Result<HttpAccess> read_http_access(const Node& sink, std::string_view aws_service,
                                    const Environment& environment) {
  LC_TRY(check_one_login(sink));
  HttpAccess access;
  LC_TRY(read_optional(sink, "user", access.user, read_text));
  LC_TRY(read_optional(sink, "password", access.password, read_text));
  LC_TRY(read_optional(sink, "api_key", access.api_key, read_token));
  LC_TRY(read_optional(sink, "tls", access.tls, read_tls));
  LC_TRY(read_optional(sink, "timeout", access.timeout, read_timeout));
  if (access.user.contains(':')) {
    return sink.find("user")->location.refuse("\"user\" may not hold a colon",
                                              "give the password under \"password\"");
  }
  if (const Node* region = sink.find("aws_region")) {
    LC_ASSIGN(access.aws, read_aws(sink, *region, aws_service, environment));
  }
  return access;
}

Result<std::string> read_http_url(const Node& node, const HttpAccess& access) {
  LC_ASSIGN(std::string url, read_token(node));
  const bool is_secure = url.starts_with("https://");
  if (!is_secure && !url.starts_with("http://")) {
    return node.location.refuse(fmt::format("\"{}\" must be an HTTP address", node.key),
                                "start it with http:// or https://");
  }
  const std::string_view rest = std::string_view(url).substr(url.find("//") + 2);
  const std::string_view authority = rest.substr(0, rest.find_first_of("/?#"));
  const bool has_login = authority.contains('@');
  if (!is_host_and_port(authority.substr(authority.find('@') + 1))) {
    return node.location.refuse(
        fmt::format("\"{}\" has no valid host and port", node.key),
        "write it like https://example.com:8443, and percent-encode a password in it");
  }
  if (has_login && (!access.user.empty() || !access.api_key.empty() || access.aws)) {
    return node.location.refuse(
        fmt::format("\"{}\" holds a login, and the sink has another", node.key), "keep one");
  }
  if (!is_secure && !(access.tls.ca_file.empty() && access.tls.cert_file.empty())) {
    return node.location.refuse("\"tls\" does nothing for an address with http://",
                                "start it with https://");
  }
  return url;
}

}  // namespace leafcutter::config
