#include "sinks/webhook/endpoint.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

#include "bson/spelling.h"
#include "config/spelling.h"
#include "rules/hmac.h"

namespace leafcutter::webhook {
namespace {

/// A wrong date or clock must not hold the sink until the oplog has rolled past it.
constexpr Duration longest_pause = std::chrono::minutes(15);

Error meaning_of(const std::string& url, const http::Reply& reply) {
  Error error = http::refusal(url, reply);
  error.retry_after = std::min(error.retry_after, longest_pause);
  if (reply.status == 400 || reply.status == 422) {
    error.remedy = Remedy::reject;
    error.message += ": it refuses the event";
  } else if (reply.status == 410) {
    error.hint = "the receiver wants no more, so remove the sink or change its url";
  } else if (reply.status > 400 && error.remedy == Remedy::halt) {
    // No event is at fault, and a receiver often answers so while it is being deployed.
    error.remedy = Remedy::retry;
    error.hint = "check the url, the secret, the headers and the login";
  }
  return error;
}

}  // namespace

std::string signature(std::string_view key, std::string_view id, std::string_view timestamp,
                      std::string_view body) {
  const HexDigest digits = hmac_sha256(key, fmt::format("{}.{}.", id, timestamp), body);
  std::string digest;
  for (std::size_t at = 0; at < digits.size(); at += 2) {
    unsigned char byte = 0;
    std::from_chars(digits.data() + at, digits.data() + at + 2, byte, 16);
    digest += static_cast<char>(byte);
  }
  std::array<char, sizeof digits> text{};
  return "v1," + std::string(text.data(), bson::spell_base64(text.data(), digest));
}

Endpoint::Endpoint(const WebhookSinkConfig& settings)
    : settings_(settings), client_(settings.access) {
  for (const auto& [name, value] : settings.headers) {
    if (ascii_lower(name) == "content-type") {
      content_type_ = value;
    } else {
      own_headers_.push_back(fmt::format("{}: {}", name, value));
    }
  }
}

Result<> Endpoint::post(std::string_view id, std::string_view body) {
  const std::string timestamp =
      fmt::to_string(std::chrono::system_clock::to_time_t(std::chrono::system_clock::now()));
  std::vector<std::string> headers = own_headers_;
  headers.push_back(fmt::format("webhook-id: {}", id));
  headers.push_back("webhook-timestamp: " + timestamp);
  if (!settings_.signing_key.empty()) {
    headers.push_back("webhook-signature: " +
                      signature(settings_.signing_key, id, timestamp, body));
  }
  LC_ASSIGN(const http::Reply reply, client_.send({.method = http::Method::post,
                                                   .url = settings_.url,
                                                   .body = body,
                                                   .content_type = content_type_,
                                                   .headers = headers,
                                                   .longest_reply = 64 * kibibyte}));
  if (!reply.succeeded()) return Failure(meaning_of(settings_.url, reply));
  return {};
}

}  // namespace leafcutter::webhook
