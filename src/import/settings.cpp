#include "import/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <ranges>

#include "config/spelling.h"

namespace leafcutter::importing {
namespace {

std::string trimmed(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
  return std::string(text.substr(0, text.find_last_not_of(blanks) + 1));
}

/// Connect replaces `${provider:key}` before the connector reads a setting.
bool names_provider(std::string_view text) {
  for (std::size_t at = text.find("${"); at != std::string_view::npos; at = text.find("${", at)) {
    at = text.find_first_of(":}", at);
    if (at != std::string_view::npos && text[at] == ':') return text.substr(at).contains('}');
  }
  return false;
}

bool holds_provider(const Node& node) {
  return names_provider(node.key) || names_provider(node.text) ||
         std::ranges::any_of(node.children, holds_provider);
}

}  // namespace

Settings::Settings(const Node& map) {
  for (const Node& child : map.children) left_[child.key] = child;
}

Node Settings::take_value(const std::string& key) {
  auto entry = left_.extract(key);
  return entry ? std::move(entry.mapped()) : Node{};
}

std::optional<std::string> Settings::given(const std::string& key) {
  const Node value = take_value(key);
  if (value.is_scalar()) return trimmed(value.text);
  if (!value.is_null()) refuse(key, "must be a string");
  return std::nullopt;
}

std::string Settings::text(const std::string& key) {
  std::string value = given(key).value_or("");
  if (!value.contains("${")) return value;
  refuse(key, "refers to a variable or a config provider", "write its value there");
  return {};
}

bool Settings::flag(const std::string& key, bool otherwise) {
  return choice(key, otherwise ? Words{"true", "false"} : Words{"false", "true"}) == "true";
}

std::optional<std::int64_t> Settings::number(const std::string& key) {
  const std::string digits = text(key);
  if (digits.empty()) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (error == std::errc() && end == digits.data() + digits.size()) return value;
  refuse(key, "must be a whole number");
  return std::nullopt;
}

std::string_view Settings::choice(const std::string& key, const Words& choices) {
  const std::string value = ascii_lower(text(key));
  const auto found = std::ranges::find(choices, value, ascii_lower);
  if (found != choices.end()) return *found;
  if (!value.empty()) {
    const auto named = std::span(choices).subspan(choices.front().empty() ? 1 : 0);
    refuse(key, fmt::format("must be one of {}", fmt::join(named, ", ")));
  }
  return choices.front();
}

std::vector<std::string> Settings::list(const std::string& key) {
  std::vector<std::string> items;
  const std::string whole = text(key);
  for (const auto piece : std::views::split(whole, ',')) {
    std::string item = trimmed(std::string_view(piece));
    if (!item.empty()) items.push_back(std::move(item));
  }
  return items;
}

Node Settings::json(const std::string& key, Node::Kind kind) {
  Node value = take_value(key);
  if (value.is_null() || (value.is_scalar() && trimmed(value.text).empty())) return {};
  if (value.is_scalar()) value = parse_loose_json(value.text).value_or(Node{});
  if (holds_provider(value)) refuse(key, "refers to a config provider", "write its value there");
  if (value.kind == kind) return value;
  refuse(key, kind == Node::Kind::list ? "is not a JSON array" : "is not a JSON object",
         "check its brackets and quotes, and write {\"$oid\": ...} for ObjectId(...) and the like");
  return {};
}

bool Settings::has(const std::string& key) const {
  const auto found = left_.find(key);
  return found != left_.end() &&
         (!found->second.children.empty() || !trimmed(found->second.text).empty());
}

std::vector<std::string> Settings::take(std::string_view pattern) {
  const std::string_view start = pattern.substr(0, pattern.find('*'));
  std::vector<std::string> keys;
  for (auto at = left_.lower_bound(start); at != left_.end();) {
    if (pattern.ends_with('*') ? !at->first.starts_with(start) : at->first != start) break;
    if (has(at->first) || pattern == "*") keys.push_back(at->first);
    at = left_.erase(at);
  }
  return keys;
}

void Settings::dismiss(const Words& patterns, Fate fate, std::string_view why) {
  for (const std::string_view pattern : patterns) {
    for (std::string& key : take(pattern)) remark(fate, std::move(key), std::string(why));
  }
}

void Settings::remark(Fate fate, std::string key, std::string text) {
  remarks_.push_back({fate, std::move(key), std::move(text)});
}

void Settings::refuse(const std::string& key, std::string_view fault, std::string hint) {
  if (outcome_) outcome_ = bad_input(fmt::format("{} {}", shown_key(key), fault), std::move(hint));
}

bool Settings::has_remark(Fate fate) const {
  return std::ranges::contains(remarks_, fate, &Remark::fate);
}

std::string shown_key(std::string_view key) {
  constexpr std::size_t longest = 200;
  const std::string_view name = key.substr(0, std::min(key.find_first_of(":=@"), longest));
  std::string shown;
  for (const unsigned char c : name) {
    // YAML has line breaks beyond ASCII, which would end a comment.
    shown +=
        std::isprint(c) != 0 ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
  }
  if (name.size() < key.size()) shown += "...";
  return shown.empty() ? "\"\"" : shown;
}

}  // namespace leafcutter::importing
