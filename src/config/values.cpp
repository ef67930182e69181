#include "config/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <optional>
#include <span>

#include "config/spelling.h"

namespace leafcutter::config {
namespace {

struct Unit {
  std::string_view name;
  double factor;
};

constexpr auto size_units = std::to_array<Unit>({{"", 1},
                                                 {"b", 1},
                                                 {"kb", 1e3},
                                                 {"mb", 1e6},
                                                 {"gb", 1e9},
                                                 {"tb", 1e12},
                                                 {"kib", 0x1p10},
                                                 {"mib", 0x1p20},
                                                 {"gib", 0x1p30},
                                                 {"tib", 0x1p40}});
constexpr auto duration_units =
    std::to_array<Unit>({{"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}, {"d", 86400e3}});

std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !(number >= 0)) return std::nullopt;
  std::string unit = ascii_lower({end, text.end()});
  unit.erase(0, unit.find_first_not_of(' '));
  if (number == 0 && unit.empty()) return 0;
  const auto found = std::ranges::find(units, unit, &Unit::name);
  if (found == units.end()) return std::nullopt;
  return number * found->factor;
}

Failure must_be(const Node& node, std::string_view expected, std::string hint) {
  return node.location.refuse(fmt::format("{} must be {}", quote_name(node.key), expected),
                              std::move(hint));
}

/// A secret cut by a comma or a colon lands in a key, but rarely as a plain word with a value.
bool is_plain_setting(const Node& node) {
  constexpr std::size_t longest_word = 24;
  return !node.is_null() && node.key.size() <= longest_word &&
         node.key.find_first_not_of("abcdefghijklmnopqrstuvwxyz_-.") == std::string::npos;
}

}  // namespace

Result<> check_keys(const Node& map, std::string_view place, const Words& known) {
  const std::string keys = fmt::format("its keys are {}", fmt::join(known, ", "));
  if (!map.is_map()) return map.location.refuse(fmt::format("{} must be a map", place), keys);
  for (const Node& child : map.children) {
    if (std::ranges::find(known, child.key) != known.end()) continue;
    const std::optional<std::string_view> meant = nearest(child.key, known);
    const std::string shown = meant || is_plain_setting(child) ? " " + quote_name(child.key) : "";
    return child.location.refuse(fmt::format("unknown key{} in {}", shown, place),
                                 meant ? fmt::format("did you mean \"{}\"?", *meant) : keys);
  }
  return {};
}

Result<const Node*> require(const Node& map, std::string_view key, std::string_view place,
                            std::string_view example) {
  if (const Node* node = map.find(key)) return node;
  return map.location.refuse(fmt::format("{} needs \"{}\"", place, key),
                             fmt::format("add, for example, {}: {}", key, example));
}

Result<std::string> read_text(const Node& node) {
  if (node.is_map() || node.is_list()) {
    return must_be(node, "text", "put a value that starts with { or [ in quotes");
  }
  if (node.text.empty()) {
    return node.location.refuse(quote_name(node.key) + " has an empty value",
                                "give it one, and check any variable that it names");
  }
  return node.text;
}

Result<bool> read_boolean(const Node& node) {
  const std::string word = ascii_lower(node.text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  return must_be(node, "true or false", {});
}

Result<std::size_t> read_count(const Node& node, std::size_t most) {
  const std::string_view text = node.text;
  std::size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end() || count < 1 || count > most) {
    return must_be(node, fmt::format("a whole number from 1 to {}", most), "write digits only");
  }
  return count;
}

Result<std::size_t> read_size(const Node& node, std::string_view least, std::string_view most) {
  const std::optional<double> bytes = parse_quantity(node.text, size_units);
  if (!bytes || bytes < parse_quantity(least, size_units) ||
      bytes > parse_quantity(most, size_units)) {
    return must_be(node, fmt::format("a size from {} to {}", least, most),
                   "write it like 64MiB or 500kB");
  }
  return static_cast<std::size_t>(*bytes);
}

Result<Duration> read_duration(const Node& node, std::string_view most) {
  const std::optional<double> milliseconds = parse_quantity(node.text, duration_units);
  if (!milliseconds || milliseconds > parse_quantity(most, duration_units)) {
    return must_be(node, fmt::format("a duration of at most {}", most),
                   "write it like 200ms or 5s");
  }
  return std::chrono::round<Duration>(std::chrono::duration<double, std::milli>(*milliseconds));
}

Result<std::string> read_mongodb_uri(const Node& node) {
  LC_ASSIGN(std::string uri, read_text(node));
  // A block scalar, or a secret read from a file, ends in a line break.
  uri.erase(uri.find_last_not_of(" \t\r\n") + 1);
  if (!uri.starts_with("mongodb://") && !uri.starts_with("mongodb+srv://")) {
    return must_be(node, "a MongoDB connection string",
                   "start it with mongodb:// or mongodb+srv://");
  }
  return uri;
}

Result<std::filesystem::path> read_file_path(const Node& node) {
  LC_ASSIGN(const std::string text, read_text(node));
  if (text.contains("://") || text.ends_with('/') || text.contains('\n')) {
    return must_be(node, "the path of a file", "write it like data/shop.db");
  }
  if (text.starts_with("~/")) return must_be(node, "a path without ~", "write ${HOME} instead");
  return std::filesystem::path(node.location.file).parent_path() / text;
}

Result<TlsConfig> read_tls(const Node& node) {
  LC_TRY(check_keys(node, "tls", {"ca_file", "cert_file", "key_file"}));
  TlsConfig tls;
  LC_TRY(read_optional(node, "ca_file", tls.ca_file, read_file_path));
  LC_TRY(read_optional(node, "cert_file", tls.cert_file, read_file_path));
  LC_TRY(read_optional(node, "key_file", tls.key_file, read_file_path));
  if (tls.key_file.empty() || !tls.cert_file.empty()) return tls;
  return node.location.refuse(R"("key_file" needs "cert_file")", "name the certificate too");
}

Result<std::size_t> read_choice(const Node& node, const Words& choices) {
  const auto found = std::ranges::find(choices, node.text);
  if (found != choices.end()) return found - choices.begin();
  const std::optional<std::string_view> meant = nearest(node.text, choices);
  return must_be(node, fmt::format("one of {}", fmt::join(choices, ", ")),
                 meant ? fmt::format("did you mean \"{}\"?", *meant) : "");
}

Result<std::vector<Node>> read_list(const Node& node, std::string_view example) {
  if (!node.is_list()) return must_be(node, "a list", fmt::format("write it like {}", example));
  std::vector<Node> items = node.children;
  for (Node& item : items) item.key = node.key;
  return items;
}

Result<> check_name(std::string_view name, const Location& location) {
  constexpr std::size_t longest_name = 64;
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) || c >= 0x80 || std::string_view("_-. ").contains(static_cast<char>(c));
  };
  if (name.empty() || name.size() > longest_name || !std::ranges::all_of(name, is_allowed)) {
    return location.refuse("this name is not allowed",
                           "use up to 64 letters, digits, spaces and the signs _ - .");
  }
  return {};
}

}  // namespace leafcutter::config
