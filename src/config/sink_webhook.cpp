#include <openssl/evp.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "config/http_access.h"
#include "config/sink_type.h"
#include "config/spelling.h"

namespace leafcutter::config {
namespace {

using Headers = std::vector<std::pair<std::string, std::string>>;

// Many frameworks refuse a body of more than 100 kB by default, and JSON is larger than BSON.
constexpr BatchLimits default_batch{.documents = 100, .bytes = 64 * kibibyte};

bool is_letter_digit_or(std::string_view text, std::string_view signs) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || signs.contains(c);
  });
}

/// Also without its padding, as some services hand secrets out.
std::optional<std::string> decode_base64(std::string text) {
  text.erase(text.find_last_not_of('=') + 1);
  if (!is_letter_digit_or(text, "+/") || text.size() % 4 == 1) return std::nullopt;
  const std::size_t size = text.size() * 3 / 4;
  text.append((4 - text.size() % 4) % 4, '=');
  std::string bytes(text.size(), '\0');
  EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                  reinterpret_cast<const unsigned char*>(text.data()),
                  static_cast<int>(text.size()));
  return bytes.substr(0, size);
}

/// A secret without the prefix is refused, since receivers disagree on whether it is base64.
Result<std::string> read_secret(const Node& node) {
  constexpr std::string_view prefix = "whsec_";
  constexpr std::size_t shortest_key = 24;
  LC_ASSIGN(std::string text, read_text(node));
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  const auto key = text.starts_with(prefix) ? decode_base64(text.substr(prefix.size())) : "";
  if (key && key->size() >= shortest_key) return *key;
  return node.location.refuse("\"secret\" must be whsec_ and then at least 24 bytes in base64",
                              "make one with: echo whsec_$(openssl rand -base64 32)");
}

bool is_ours_to_set(const std::string& name, const HttpAccess& access) {
  const Words ours{"webhook-id",     "webhook-timestamp", "webhook-signature",
                   "content-length", "content-encoding",  "transfer-encoding"};
  const bool logs_in = !access.user.empty() || !access.api_key.empty() || access.aws;
  return std::ranges::contains(ours, name) || (logs_in && name == "authorization");
}

/// No message shows a name either, since a missing space after the colon puts the value there.
Result<Headers> read_headers(const Node& node, const HttpAccess& access) {
  constexpr std::string_view example = R"(write it like {Authorization: "Bearer ${TOKEN}"})";
  if (!node.is_map())
    return node.location.refuse("\"headers\" must be a map", std::string(example));
  Headers headers;
  std::set<std::string> seen;
  for (const Node& header : node.children) {
    const Location& line = header.location;
    const std::string name = ascii_lower(header.key);
    std::string value = header.text.substr(0, header.text.find_last_not_of(" \t\r\n") + 1);
    if (!is_letter_digit_or(name, "!#$%&'*+-.^_`|~") || value.empty()) {
      return line.refuse("a header needs a plain name and a text", std::string(example));
    }
    if (std::ranges::any_of(value, [](unsigned char c) { return c != '\t' && std::iscntrl(c); })) {
      return line.refuse("a header holds a line break or a control character",
                         "keep it on one line");
    }
    if (is_ours_to_set(name, access)) {
      return line.refuse("the sink sets the header " + name + " itself", "remove it");
    }
    if (!seen.insert(name).second) return line.refuse("a header is given twice", "keep one");
    headers.emplace_back(header.key, std::move(value));
  }
  return headers;
}

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_ASSIGN(const Node* url, require(node, "url", place, "https://example.com/hooks/changes"));
  WebhookSinkConfig own{.url_location = url->location};
  LC_ASSIGN(own.access, read_http_access(node, ""));
  LC_ASSIGN(own.url, read_http_url(*url, own.access));
  LC_TRY(read_optional(node, "headers", own.headers, read_headers, own.access));
  LC_TRY(read_optional(node, "secret", own.signing_key, read_secret));
  sink.type = std::move(own);
  sink.batch = default_batch;
  return {};
}

/// One address may serve several sinks, which take different collections or operations.
std::string place_of(const SinkConfig& sink, const std::string& /*target*/) { return sink.name; }

}  // namespace

SinkType webhook_type() {
  return {"webhook", with_http_keys({"url", "headers", "secret", "format", "json"}),
          true,      read,
          nullptr,   place_of};
}

}  // namespace leafcutter::config
