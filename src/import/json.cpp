#include "import/json.h"

#include <algorithm>
#include <cctype>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

namespace leafcutter::importing {
namespace {

constexpr std::size_t deepest_nesting = 48;

/// Builds from events, so that numbers keep their digits and the depth is bounded.
class TreeBuilder final : public nlohmann::json::json_sax_t {
 public:
  [[nodiscard]] Node take_root() { return std::move(root_); }
  /// Zero unless the syntax is wrong.
  [[nodiscard]] std::size_t fault_offset() const { return fault_offset_; }

  bool null() override { return add({}); }
  bool boolean(bool value) override { return add_bare(value ? "true" : "false"); }
  bool number_integer(number_integer_t value) override { return add_bare(std::to_string(value)); }
  bool number_unsigned(number_unsigned_t value) override { return add_bare(std::to_string(value)); }
  bool number_float(number_float_t /*value*/, const string_t& digits) override {
    return add_bare(digits);
  }
  bool string(string_t& value) override { return add(text_node("", value)); }
  bool binary(binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(Node::Kind::map); }
  bool start_array(std::size_t /*size*/) override { return open(Node::Kind::list); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool key(string_t& name) override {
    open_.back().key = name;
    return true;
  }
  bool parse_error(std::size_t offset, const std::string& /*token*/,
                   const nlohmann::json::exception& /*error*/) override {
    fault_offset_ = std::max<std::size_t>(offset, 1);
    return false;
  }

 private:
  struct Container {
    Node node;
    std::string key;
    std::map<std::string, std::size_t> places;
  };

  bool add_bare(std::string text) {
    return add({.kind = Node::Kind::scalar, .text = std::move(text)});
  }

  bool add(Node node) {
    if (open_.empty()) {
      root_ = std::move(node);
      return true;
    }
    Container& parent = open_.back();
    std::size_t place = parent.node.children.size();
    if (parent.node.is_map()) place = parent.places.try_emplace(parent.key, place).first->second;
    if (place == parent.node.children.size()) parent.node.children.emplace_back();
    node.key = parent.key;
    parent.node.children[place] = std::move(node);
    return true;
  }

  bool open(Node::Kind kind) {
    open_.push_back({.node = {.kind = kind}});
    return open_.size() <= deepest_nesting;
  }

  bool close() {
    Node done = std::move(open_.back().node);
    open_.pop_back();
    return add(std::move(done));
  }

  std::vector<Container> open_;
  Node root_;
  std::size_t fault_offset_ = 0;
};

/// Takes a string or a regular expression off the front, and returns it as a JSON string.
std::string take_delimited(std::string_view& rest) {
  const char delimiter = rest.front();
  std::string out = "\"";
  std::size_t at = 1;
  for (; at < rest.size() && rest[at] != delimiter; ++at) {
    const bool is_escaped = rest[at] == '\\' && at + 1 < rest.size();
    const char c = rest[is_escaped ? ++at : at];
    // In a regular expression the backslash is part of the text.
    if (is_escaped && delimiter == '/') out += R"(\\)";
    const bool keeps_escape = is_escaped && delimiter != '/' && c != '\'';
    if (keeps_escape || c == '"' || c == '\\') out += '\\';
    out += c;
  }
  if (at < rest.size()) out += '"';
  rest.remove_prefix(std::min(at + 1, rest.size()));
  return out;
}

std::string_view take_word(std::string_view& rest) {
  const auto is_in_word = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '$' || c >= 0x80;
  };
  const std::string_view word(rest.begin(), std::ranges::find_if_not(rest, is_in_word));
  rest.remove_prefix(word.size());
  return word;
}

std::string to_strict(std::string_view rest) {
  std::string out;
  while (!rest.empty()) {
    if (rest.starts_with('"') || rest.starts_with('\'')) {
      out += take_delimited(rest);
    } else if (rest.starts_with('/')) {
      out.append(R"({"$regex":)").append(take_delimited(rest));
      out.append(R"(,"$options":")").append(take_word(rest)).append("\"}");
    } else if (const std::string_view word = take_word(rest); !word.empty()) {
      const std::size_t next = rest.find_first_not_of(" \t\r\n");
      const char* quote = next != std::string_view::npos && rest[next] == ':' ? "\"" : "";
      out.append(quote).append(word).append(quote);
    } else {
      out += rest.front();
      rest.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace

Result<Node> parse_json(std::string_view text, const std::string& file) {
  TreeBuilder builder;
  if (nlohmann::json::sax_parse(text, &builder)) return builder.take_root();
  if (builder.fault_offset() == 0) return bad_input(file + " is nested too deeply");
  const auto line = std::ranges::count(text.substr(0, builder.fault_offset() - 1), '\n') + 1;
  return Location{file, static_cast<int>(line)}.refuse(
      "not valid JSON", "give the UTF-8 file that is sent to Kafka Connect's REST interface");
}

Result<Node> parse_loose_json(std::string_view text) { return parse_json(to_strict(text), ""); }

}  // namespace leafcutter::importing
