#include "config/to_bson.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <utility>

#include "bson/builder.h"
#include "bson/extended_json.h"
#include "config/iso_time.h"
#include "config/spelling.h"

namespace leafcutter::config {
namespace {

using bson::Builder;

constexpr std::string_view digits = "0123456789";

/// A type of Extended JSON.
struct Wrapper {
  std::string_view key;
  std::string_view example;
  bool holds_text = true;  ///< So that it needs no quotes, even if it is all digits.
};

constexpr auto wrappers = std::to_array<Wrapper>({
    {"$date", "2026-01-31T12:00:00Z"},
    {"$oid", "65b9f1c2a4d3e8f701234567"},
    {"$uuid", "3b241101-e2bb-4255-8caf-4136c566a962"},
    {"$numberInt", "5"},
    {"$numberLong", "5"},
    {"$numberDouble", "5.5"},
    {"$numberDecimal", "5.50"},
    {"$symbol", "text"},
    {"$binary", "{base64: YWJj, subType: 00}"},
    {"$regularExpression", "{pattern: ^a, options: i}"},
    {"$timestamp", "{t: 1769860800, i: 1}", false},
    {"$minKey", "1", false},
    {"$maxKey", "1", false},
    {"$undefined", "true", false},
});

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, text) != words.end();
}

bool consists_of(std::string_view text, std::string_view characters) {
  return !text.empty() && text.find_first_not_of(characters) == std::string_view::npos;
}

template <class Number, class... Base>
std::optional<Number> parse_number(std::string_view text, Base... base) {
  if (text.starts_with('+')) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number, base...);
  return error == std::errc() && end == text.end() ? std::optional(number) : std::nullopt;
}

bool looks_like_date(std::string_view text) {
  const std::string_view date = text.substr(0, text.find_first_of("Tt "));
  return date.size() >= 8 && date.size() <= 10 && date.find('-') == 4 &&
         std::ranges::count(date, '-') == 2 && consists_of(date, "0123456789-");
}

Result<> check_unambiguous(const Node& node, std::string_view magnitude) {
  const std::string& text = node.text;
  if (looks_like_date(text)) {
    const std::string shown = parse_iso_time(text) ? text : "2026-01-31";
    return node.location.refuse(
        "an unquoted date could be a date or a string",
        fmt::format(R"(write {{$date: "{0}"}} for the date, or "{0}" for the string)", shown));
  }
  if (magnitude.size() > 1 && magnitude.starts_with('0') && consists_of(magnitude, digits)) {
    return node.location.refuse("digits with a leading zero could be a number or a string",
                                "drop the zero, or put them in quotes");
  }
  if (text.ends_with(')') && is_one_of(text.substr(0, text.find('(')),
                                       {"ObjectId", "ISODate", "new Date", "UUID", "NumberInt",
                                        "NumberLong", "NumberDecimal", "Long", "Decimal128"})) {
    return node.location.refuse("the shell's constructors do not work here",
                                "write Extended JSON, such as {$oid: ...} or {$date: ...}");
  }
  return {};
}

Result<> add_integer(Builder& out, const Node& node, std::optional<std::int64_t> number) {
  if (!number) {
    return node.location.refuse("this integer does not fit in 64 bits",
                                "put it in quotes, or write {$numberDecimal: ...} or {$oid: ...}");
  }
  if (std::in_range<std::int32_t>(*number)) {
    out.int32(node.key, static_cast<std::int32_t>(*number));
  } else {
    out.int64(node.key, *number);
  }
  return {};
}

std::optional<double> parse_float(std::string_view text, std::string_view magnitude) {
  using Limits = std::numeric_limits<double>;
  if (is_one_of(magnitude, {".inf", ".Inf", ".INF"})) {
    return text.starts_with('-') ? -Limits::infinity() : Limits::infinity();
  }
  if (is_one_of(text, {".nan", ".NaN", ".NAN"})) return Limits::quiet_NaN();
  return consists_of(text, "0123456789+-.eE") ? parse_number<double>(text) : std::nullopt;
}

Result<> add_unquoted(Builder& out, const Node& node) {
  const std::string_view text = node.text;
  const std::string_view magnitude = text.substr(text.find_first_of("+-") == 0 ? 1 : 0);
  LC_TRY(check_unambiguous(node, magnitude));
  if (consists_of(magnitude, digits)) {
    return add_integer(out, node, parse_number<std::int64_t>(text));
  }
  if (text.starts_with("0x") && consists_of(ascii_lower(text.substr(2)), "0123456789abcdef")) {
    return add_integer(out, node, parse_number<std::int64_t>(text.substr(2), 16));
  }
  if (const std::optional<double> number = parse_float(text, magnitude)) {
    out.float64(node.key, *number);
  } else if (is_one_of(text, {"true", "True", "TRUE", "false", "False", "FALSE"})) {
    out.boolean(node.key, ascii_lower(text) == "true");
  } else {
    out.text(node.key, text);
  }
  return {};
}

/// The inside of a wrapper, which is at most a map of scalars.
Result<> add_wrapped(Builder& out, const Node& node, const Wrapper& wrapper) {
  if (node.is_map()) {
    out.open(node.key);
    for (const Node& child : node.children) LC_TRY(add_wrapped(out, child, wrapper));
    out.close();
  } else if (node.is_scalar() && wrapper.holds_text) {
    out.text(node.key, node.text);
  } else if (node.is_scalar()) {
    return add_unquoted(out, node);
  }
  return {};
}

/// The library reads these without complaint, as some other value.
bool is_misread(const Node& inner, bson::Value parsed) {
  const std::string text = ascii_lower(inner.text);
  if (inner.key == "$oid") return !consists_of(text, "0123456789abcdef");
  if (inner.key == "$numberDouble" && !is_one_of(text, {"nan", "infinity", "-infinity"})) {
    return !parse_number<double>(text);
  }
  if (inner.key == "$numberDecimal" && text != "nan") {
    return bson::to_extended_json(parsed).contains("NaN");
  }
  return !parsed || parsed.is_container();
}

Result<> add_extended(Builder& out, const Node& map, const Wrapper& wrapper) {
  const auto malformed = [&] {
    return map.location.refuse(
        fmt::format("this {} is malformed", wrapper.key),
        fmt::format("write it like {{{}: {}}}", wrapper.key, wrapper.example));
  };
  if (map.children.size() != 1) return malformed();
  const Node& inner = map.children.front();
  if (wrapper.key == "$date" && inner.is_scalar()) {
    std::optional<WallTime> time = parse_iso_time(inner.text);
    const std::optional<std::int64_t> milliseconds = parse_number<std::int64_t>(inner.text);
    if (milliseconds && !inner.quoted) time = WallTime(Duration(*milliseconds));
    if (!time) return malformed();
    out.date(map.key, *time);
    return {};
  }
  Builder spelled;
  LC_TRY(add_wrapped(spelled.open("value"), inner, wrapper));
  const std::optional<bson::OwnedDocument> parsed =
      bson::from_extended_json(bson::to_extended_json(spelled.finish().view().as_value()));
  if (!parsed || is_misread(inner, (*parsed)["value"])) return malformed();
  out.value(map.key, (*parsed)["value"]);
  return {};
}

/// `$in` and `$regexMatch` take a regular expression only as a value, `$elemMatch` only as an
/// operator.
bool is_regex_value(const Node& map) {
  return map.key != "$elemMatch" && map.find("$regex") != nullptr &&
         std::ranges::all_of(map.children, [](const Node& child) {
           return child.is_scalar() && is_one_of(child.key, {"$regex", "$options"});
         });
}

void add_regex(Builder& out, const Node& map) {
  const Node* given = map.find("$options");
  std::string options = given != nullptr ? given->text : "";
  std::ranges::sort(options);
  out.value(map.key, {bson::Type::regex, map.find("$regex")->text + '\0' + options + '\0'});
}

Result<> add(Builder& out, const Node& node) {
  if (node.is_null()) {
    // Without the space, YAML reads {status:paid} as one key whose value is null.
    if (node.key.contains(':')) {
      return node.location.refuse("a key holds a colon and has no value",
                                  "put a space after the colon");
    }
    out.value(node.key, {bson::Type::null, ""});
    return {};
  }
  if (node.is_scalar()) {
    if (!node.quoted) return add_unquoted(out, node);
    out.text(node.key, node.text);
    return {};
  }
  for (const Wrapper& wrapper : wrappers) {
    if (node.find(wrapper.key) != nullptr) return add_extended(out, node, wrapper);
  }
  if (is_regex_value(node)) {
    add_regex(out, node);
    return {};
  }
  node.is_list() ? out.open_array(node.key) : out.open(node.key);
  for (const Node& child : node.children) LC_TRY(add(out, child));
  out.close();
  return {};
}

}  // namespace

Result<bson::OwnedDocument> to_bson(const Node& map) {
  Builder out;
  for (const Node& child : map.children) LC_TRY(add(out, child));
  return out.finish();
}

}  // namespace leafcutter::config
