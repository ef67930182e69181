#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "bson/spelling.h"
#include "config/http_access.h"
#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

bool is_made_of(std::string_view text, std::string_view signs) {
  return std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || signs.contains(c);
  });
}

/// These go into URLs and SQL as they are.
Result<std::string> read_name(const Node& node, std::string_view signs, std::string_view example) {
  LC_ASSIGN(std::string name, read_text(node));
  if (name.size() <= 1024 && is_made_of(name, signs) && !name.starts_with('.')) return name;
  return node.location.refuse(
      fmt::format("\"{}\" may hold only ASCII letters, digits and the signs {}", node.key, signs),
      fmt::format("write it like {}", example));
}

Result<std::string> read_address(const Node& node) {
  LC_ASSIGN(std::string text, read_text(node));
  if (text.starts_with("http://")) text.erase(0, std::string_view("http://").size());
  if (text.ends_with('/')) text.pop_back();
  const std::size_t colon = text.rfind(':');
  if (colon != std::string::npos && colon > 0 && is_made_of(text, ".-_:[]")) {
    const char* const end = text.data() + text.size();
    std::uint16_t port = 0;
    if (std::from_chars(&text[colon + 1], end, port).ptr == end && port != 0) return text;
  }
  return node.location.refuse(
      fmt::format("\"{}\" must be the host and port of an emulator, without TLS", node.key),
      "write it like localhost:9050");
}

Result<BigQueryEndpoint> read_endpoint(const Node& node) {
  if (!node.is_map()) {
    return node.location.refuse("\"endpoint\" needs both addresses of the emulator",
                                "write it like {rest: localhost:9050, grpc: localhost:9060}");
  }
  LC_TRY(check_keys(node, "endpoint", {"rest", "grpc"}));
  LC_ASSIGN(const Node* rest, require(node, "rest", "endpoint", "localhost:9050"));
  LC_ASSIGN(const Node* grpc, require(node, "grpc", "endpoint", "localhost:9060"));
  BigQueryEndpoint endpoint;
  LC_ASSIGN(endpoint.rest, read_address(*rest));
  LC_ASSIGN(endpoint.grpc, read_address(*grpc));
  return endpoint;
}

Result<> read_access(const Node& node, BigQuerySinkConfig& own) {
  LC_TRY(read_optional(node, "endpoint", own.endpoint, read_endpoint));
  const Node* credentials = node.find("credentials");
  own.credentials_location = (credentials != nullptr ? *credentials : node).location;
  if (credentials == nullptr) return {};
  if (own.endpoint) {
    return credentials->location.refuse("an \"endpoint\" is sent no credentials",
                                        "remove one of the two");
  }
  // A path is shown in messages. A key in base64 is told by its length.
  const std::string& text = credentials->text;
  if (credentials->is_map() || text.contains("private_key") || text.size() > kibibyte) {
    return credentials->location.refuse("\"credentials\" takes the path of a key file, not the key",
                                        "write it like service-account.json");
  }
  LC_ASSIGN(own.credentials, read_file_path(*credentials));
  return {};
}

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  BigQuerySinkConfig own;
  LC_ASSIGN(const Node* project, require(node, "project", place, "acme-analytics"));
  LC_ASSIGN(own.project, read_name(*project, "-.:", "acme-analytics"));
  LC_ASSIGN(const Node* dataset, require(node, "dataset", place, "mongo"));
  LC_ASSIGN(own.dataset, read_name(*dataset, "_", "mongo"));
  LC_TRY(read_optional(node, "location", own.location, read_name, "-", "EU or europe-west1"));
  LC_TRY(read_optional(node, "timeout", own.timeout, read_timeout));
  LC_TRY(read_access(node, own));
  sink.type = std::move(own);
  sink.log.format = LogFormat::row;
  sink.target = "{collection}";
  sink.deletes = Deletes::soft;
  // Else a full round would often leave a fifth batch, which costs a round trip of its own.
  sink.batch = {.documents = 10'000, .bytes = 4 * mebibyte};
  return {};
}

/// BigQuery takes the letters of every script. What it refuses outside ASCII is in a few blocks:
/// Latin-1's signs, punctuation to arrows and symbols, and emoji.
bool is_legal_in_table(std::string_view character) {
  if (character.size() == 1) return is_made_of(character, "_- ");
  const auto is_within = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  return !is_within("\u0080", "\u00bf") && character != "\u00d7" && character != "\u00f7" &&
         !is_within("\u2000", "\u2bff") && !is_within("\u3000", "\u3004") &&
         !is_within("\U0001f000", "\U0001ffff");
}

std::string_view settle_target(const SinkConfig& /*sink*/, std::string& target) {
  constexpr std::size_t longest_name = 1024 - std::string_view("_changes").size();
  std::string legal;
  for (std::string_view rest = target; !rest.empty();) {
    const std::string_view character = rest.substr(0, bson::character_size(rest));
    legal += !character.empty() && is_legal_in_table(character) ? character : "_";
    rest.remove_prefix(std::max<std::size_t>(character.size(), 1));
  }
  target = std::move(legal);
  return target.size() > longest_name ? "a table's name has at most 1,024 bytes" : "";
}

/// Without a target, it stands for the sink, which may share its dataset with others.
std::string place_of(const SinkConfig& sink, const std::string& target) {
  if (target.empty()) return sink.name;
  const auto& own = std::get<BigQuerySinkConfig>(sink.type);
  return fmt::format("{}/{}/{}/{}", own.endpoint ? own.endpoint->rest : "", own.project,
                     own.dataset, target);
}

}  // namespace

SinkType bigquery_type() {
  return {"bigquery",
          {"project", "dataset", "location", "credentials", "endpoint", "timeout", "target"},
          true,
          read,
          settle_target,
          place_of};
}

}  // namespace leafcutter::config
