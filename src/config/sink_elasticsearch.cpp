#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwctype>

#include "bson/json.h"
#include "config/http_access.h"
#include "config/sink_type.h"
#include "config/spelling.h"
#include "config/to_bson.h"

namespace leafcutter::config {
namespace {

/// A name has at most 255 bytes, and those of our indexes and aliases go on after the target's.
constexpr std::size_t longest_target = 210;

Result<std::vector<std::string>> read_urls(const Node& node, const HttpAccess& access) {
  std::vector<Node> items{node};
  if (node.is_list() && !node.children.empty()) {
    LC_ASSIGN(items, read_list(node, "[http://a:9200, http://b:9200]"));
  }
  std::vector<std::string> urls;
  for (const Node& item : items) {
    LC_ASSIGN(std::string url, read_http_url(item, access));
    if (url.find_first_of("?#") != std::string::npos) {
      return item.location.refuse("\"url\" may have no ? or #",
                                  "give the node's address alone, and percent-encode a password");
    }
    url.erase(url.find_last_not_of('/') + 1);
    urls.push_back(std::move(url));
  }
  return urls;
}

Result<std::string> read_json_object(const Node& node) {
  if (!node.is_map()) {
    return node.location.refuse('"' + node.key + "\" must be a map",
                                "write it as in a request that creates an index, without quotes");
  }
  LC_ASSIGN(const bson::OwnedDocument document, to_bson(node));
  return bson::to_plain_json(document.view().as_value());
}

Result<std::string> read_mappings(const Node& node) {
  // `_source` and `_routing` would keep the sink from reading back or finding what it wrote.
  LC_TRY(check_keys(node, "mappings",
                    {"properties", "dynamic", "dynamic_templates", "dynamic_date_formats",
                     "date_detection", "numeric_detection", "runtime", "derived", "_meta"}));
  for (const Node& child : node.children) {
    if (child.key == "dynamic_templates") LC_TRY(read_list(child, "[{NAME: {mapping: ...}}]"));
    if (child.key == "properties" || child.key == "_meta") LC_TRY(read_json_object(child));
  }
  return read_json_object(node);
}

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  LC_ASSIGN(const Node* url, require(node, "url", place, "http://localhost:9200"));
  SearchSinkConfig own{.url_location = url->location};
  LC_ASSIGN(own.access, read_http_access(node, "es"));
  LC_ASSIGN(own.urls, read_urls(*url, own.access));
  LC_TRY(read_optional(node, "mappings", own.mappings, read_mappings));
  LC_TRY(read_optional(node, "settings", own.settings, read_json_object));
  sink.type = std::move(own);
  return {};
}

/// In any script, as the server demands; in ASCII alone if the system lacks the locale.
std::string lower_case(const std::string& text) {
  static const locale_t unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t before = uselocale(unicode);
  std::wstring wide(text.size(), L'\0');
  std::string lower = ascii_lower(text);
  if (std::mbstowcs(wide.data(), text.c_str(), wide.size()) <= wide.size()) {
    for (wchar_t& letter : wide) letter = static_cast<wchar_t>(std::towlower(letter));
    lower.resize(2 * text.size());
    // NOLINTNEXTLINE(concurrency-mt-unsafe): UTF-8 has no shift state.
    lower.resize(std::wcstombs(lower.data(), wide.c_str(), lower.size()));
  }
  uselocale(before);
  return lower;
}

bool is_illegal(unsigned char c) {
  return c <= ' ' || std::string_view(R"(\/*?"<>|,#:)").contains(static_cast<char>(c));
}

std::string_view settle_target(const SinkConfig& sink, std::string& target) {
  if (std::ranges::any_of(sink.target, is_illegal)) {
    return R"(set a target without spaces and without \ / * ? " < > | , # :)";
  }
  if (target.find_first_of("-_+.") == 0 || target.size() > longest_target) {
    return "set a target of at most 210 bytes that starts with none of - _ + .";
  }
  // The server keeps names that start with an underscore for itself, such as _all.
  if (is_illegal(target.front())) target.front() = 'x';
  std::ranges::replace_if(target, is_illegal, '_');
  target = lower_case(target);
  return "";
}

std::string place_of(const SinkConfig& sink, const std::string& target) {
  return std::ranges::min(std::get<SearchSinkConfig>(sink.type).urls) + '\0' + target;
}

}  // namespace

SinkType elasticsearch_type() {
  return {"elasticsearch", with_http_keys({"url", "mappings", "settings"}),
          false,           read,
          settle_target,   place_of};
}

}  // namespace leafcutter::config
