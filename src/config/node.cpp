#include "config/node.h"

#include <bson/bson.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>
#include <utility>

#include "config/variables.h"

namespace leafcutter::config {
namespace {

constexpr std::size_t deepest_nesting = 64;
/// Aliases are copied, so a few lines could otherwise fill the memory.
constexpr std::size_t largest_tree_bytes = 32 * mebibyte;

/// The parser's callbacks have no other way to stop it.
struct Refusal : std::exception {
  explicit Refusal(Failure reason) : failure(std::move(reason)) {}
  Failure failure;
};

/// Builds from events because the library's own tree hides duplicate keys and allows cycles.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const std::string& file, const Environment& environment)
      : file_(file), environment_(environment) {}

  [[nodiscard]] Node take_root() { return std::exchange(root_, {}); }

  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    add(start(Node::Kind::null, mark, ""), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    Node node = start(Node::Kind::scalar, mark, tag);
    node.quoted = tag == "!" || tag == "tag:yaml.org,2002:str";
    if (expects_key() && value.contains("${")) {
      fail(node, "a key holds ${", "variables are replaced in values only");
    }
    // Text pasted from a web page has these, and they would become part of a field's name.
    if (!node.quoted && value.contains("\u00a0")) {
      fail(node, "this holds a no-break space", "type an ordinary space, or quote the value");
    }
    Result<std::string> text = expand_variables(value, node.location, environment_);
    if (!text) throw Refusal(Failure(text.error()));
    // A name in another encoding would match no field, and so exclude nothing.
    if (!bson_utf8_validate(text->data(), text->size(), false)) {
      fail(node, "this is not UTF-8 text", "save the file as UTF-8");
    }
    node.text = *std::move(text);
    add(std::move(node), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const Node here = start(Node::Kind::null, mark, "");
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) fail(here, "an alias stands inside its own anchor", "remove it");
    charge_tree(found->second, open_.size(), here);
    Node copy = found->second;
    copy.location = here.location;
    add(std::move(copy), YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(Node::Kind::list, mark, tag), .anchor = anchor});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({.node = start(Node::Kind::map, mark, tag), .anchor = anchor});
  }
  void OnMapEnd() override { close(); }

 private:
  struct Container {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;
    std::map<std::string, int> key_lines;
    std::vector<Node> merged;
  };

  [[noreturn]] static void fail(const Node& node, const std::string& message, std::string hint) {
    throw Refusal(node.location.refuse(message, std::move(hint)));
  }

  [[nodiscard]] bool expects_key() const {
    return !open_.empty() && open_.back().node.is_map() && !open_.back().key;
  }

  Node start(Node::Kind kind, const YAML::Mark& mark, const std::string& tag) {
    Node node{.kind = kind, .location = {file_, mark.line + 1}};
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      fail(node, "YAML reads a value that starts with ! as a tag", "put it in quotes");
    }
    charge_tree(node, open_.size(), node);
    return node;
  }

  void charge_tree(const Node& node, std::size_t depth, const Node& culprit) {
    if (depth > deepest_nesting) fail(culprit, "this is nested more than 64 deep", "flatten it");
    charge(sizeof node + file_.size() + node.key.size() + node.text.size(), culprit);
    for (const Node& child : node.children) charge_tree(child, depth + 1, culprit);
  }

  void charge(std::size_t bytes, const Node& culprit) {
    tree_bytes_ += bytes;
    if (tree_bytes_ > largest_tree_bytes) {
      fail(culprit, "the file is too large once its aliases are expanded",
           "use a pattern to give many collections the same rules");
    }
  }

  void add(Node node, YAML::anchor_t anchor) {
    charge(node.text.size(), node);
    node.key.clear();
    if (anchor != YAML::NullAnchor) {
      charge_tree(node, open_.size(), node);
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      root_ = std::move(node);
    } else if (open_.back().node.is_list()) {
      open_.back().node.children.push_back(std::move(node));
    } else if (expects_key()) {
      add_key(open_.back(), std::move(node));
    } else {
      add_value(open_.back(), std::move(node));
    }
  }

  static void add_key(Container& map, Node key) {
    if (!key.is_scalar()) {
      fail(key, "a key must be text", "put null, and a value that starts with {, in quotes");
    }
    const auto [first, is_new] = map.key_lines.emplace(key.text, key.location.line);
    if (!is_new) {
      fail(key, "duplicate key, first given on line " + std::to_string(first->second),
           "join the two, or remove one");
    }
    map.key = std::move(key);
  }

  static void add_value(Container& map, Node value) {
    const Node key = *std::exchange(map.key, std::nullopt);
    value.key = key.text;
    value.location = key.location;
    if (key.text != "<<" || key.quoted) {
      map.node.children.push_back(std::move(value));
      return;
    }
    map.merged = value.is_list() ? std::move(value.children) : std::vector{std::move(value)};
    if (!std::ranges::all_of(map.merged, &Node::is_map)) {
      fail(key, "<< takes a map or a list of maps", "write <<: *anchor");
    }
  }

  void close() {
    Container done = std::move(open_.back());
    open_.pop_back();
    for (Node& source : done.merged) {
      for (Node& child : source.children) {
        if (done.key_lines.emplace(child.key, 0).second) {
          done.node.children.push_back(std::move(child));
        }
      }
    }
    add(std::move(done.node), done.anchor);
  }

  const std::string& file_;
  const Environment& environment_;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t tree_bytes_ = 0;
  Node root_;
};

std::string advice_for(const YAML::Exception& error) {
  if (error.msg.contains("alias") || error.msg.contains("anchor")) {
    return "put a name or value that starts with * or & in quotes";
  }
  if (error.msg.contains("flow")) {
    return "close every { and [, and inside them put \"${NAME}\" and \"{collection}\" in quotes";
  }
  if (error.msg.contains("escape") || error.msg.contains("hex")) {
    return "put a value that holds a backslash in single quotes";
  }
  return "indent with spaces, put a space after each colon, and quote values that hold punctuation";
}

}  // namespace

Result<Node> parse_yaml(std::string_view text, const std::string& file,
                        const Environment& environment) {
  std::istringstream stream{std::string(text)};
  try {
    YAML::Parser parser(stream);
    TreeBuilder builder(file, environment);
    parser.HandleNextDocument(builder);
    Node root = builder.take_root();
    // A closing --- starts one more document, which is empty.
    if (parser.HandleNextDocument(builder)) {
      const Node extra = builder.take_root();
      if (!extra.is_null() || parser.HandleNextDocument(builder)) {
        return extra.location.refuse("the file holds more than one YAML document",
                                     "keep one pipeline in each file");
      }
    }
    if (root.is_null()) root.location = {file, 1};
    return root;
  } catch (const Refusal& refusal) {
    return refusal.failure;
  } catch (const YAML::Exception& error) {
    // After a colon the library quotes the input.
    return Location{file, std::max(error.mark.line, 0) + 1}.refuse(
        "not valid YAML: " + error.msg.substr(0, error.msg.find(':')), advice_for(error));
  }
}

}  // namespace leafcutter::config
