#include <gtest/gtest.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "base/text.h"
#include "bson/extended_json.h"
#include "bson/identity.h"
#include "rules/field_rules.h"
#include "unit/random_bson.h"

namespace leafcutter {
namespace {

using bson::Builder;
using bson::OwnedValue;
using bson::RandomBson;
using bson::Type;
using Names = std::vector<std::string>;

/// The naive version: a tree, and a pass over it for each rule.
struct Tree {
  std::string name;
  OwnedValue value;
  std::vector<Tree> children;

  static Tree of(std::string_view name, bson::Value value) {
    Tree tree{std::string(name), OwnedValue(value)};
    for (const bson::Element& child : value.as_document()) {
      tree.children.push_back(of(child.name, child.value));
    }
    return tree;
  }

  [[nodiscard]] Type type() const { return value.view().type; }

  [[nodiscard]] OwnedValue encoded() const {
    if (!value.view().is_container()) return value;
    Builder built(type());
    for (const Tree& child : children) built.value(child.name, child.encoded().view());
    return OwnedValue({type(), built.finish().view().bytes()});
  }
};

Names split(const std::string& path) {
  Names names(1);
  for (const char c : path) c == '.' ? names.emplace_back() : names.back() += c;
  return names;
}

std::string join(const std::string& parent, const std::string& name) { return parent + "." + name; }

bool reaches(std::span<const std::string> rule, std::span<const std::string> path, bool at_top) {
  if (rule.empty()) return true;
  if (path.empty()) return false;
  const bool is_position =
      !path[0].empty() && path[0].find_first_not_of("0123456789") == std::string::npos;
  return (rule[0] == path[0] && reaches(rule.subspan(1), path.subspan(1), false)) ||
         (is_position && !at_top && reaches(rule, path.subspan(1), false));
}

/// A field's path starts with a dot, which tells the root from a field whose name is empty.
bool any_reaches(const Names& rules, const std::string& path) {
  return std::ranges::any_of(rules, [&](const std::string& rule) {
    return reaches(split(rule), split(path.substr(1)), true);
  });
}

void include(Tree& tree, const std::string& path, const Names& rules) {
  for (Tree& child : std::exchange(tree.children, {})) {
    const std::string inner = tree.type() == Type::array ? path : join(path, child.name);
    const std::string prefix = inner.substr(1) + ".";
    const auto is_below = [&](const std::string& rule) { return rule.starts_with(prefix); };
    if (inner != "._id" && std::ranges::count(rules, inner.substr(1)) == 0) {
      if (!child.value.view().is_container() || std::ranges::none_of(rules, is_below)) continue;
      include(child, inner, rules);
    }
    tree.children.push_back(std::move(child));
  }
}

void exclude(Tree& tree, const std::string& path, const Names& rules) {
  std::erase_if(tree.children,
                [&](const Tree& child) { return any_reaches(rules, join(path, child.name)); });
  for (Tree& child : tree.children) exclude(child, join(path, child.name), rules);
}

void hash(Tree& tree, const std::string& path, const Names& rules, const std::string& key) {
  if (path.empty() || tree.type() == Type::array || !any_reaches(rules, path)) {
    for (Tree& child : tree.children) hash(child, join(path, child.name), rules, key);
  } else if (tree.type() != Type::null) {
    const std::string message = tree.type() == Type::string || tree.type() == Type::symbol
                                    ? std::string(tree.value.view().as_string())
                                    : "\xff" + bson::canonical_id(tree.encoded().view());
    std::array<unsigned char, 32> digest{};
    HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()),
         reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
         nullptr);
    tree = {tree.name, bson::string_value(hex(std::string(digest.begin(), digest.end())))};
  }
}

void rename(Tree& tree, const std::string& path, const Rename& rule) {
  const bool is_array = tree.type() == Type::array;
  const std::string new_name = split(rule.to).back();
  const bool taken = std::ranges::count(tree.children, new_name, &Tree::name) > 0;
  for (Tree& child : tree.children) {
    const std::string inner = is_array ? path : join(path, child.name);
    rename(child, inner, rule);
    if (!is_array && !taken && inner == "." + rule.from && !child.name.contains('.')) {
      child.name = new_name;
    }
  }
}

std::string naive(bson::Document document, const MergedRules& rules, const std::string& key) {
  Tree tree = Tree::of("", document.as_value());
  if (rules.include) include(tree, "", *rules.include);
  exclude(tree, "", rules.exclude);
  hash(tree, "", rules.hash, key);
  for (const Rename& rule : rules.rename) rename(tree, "", rule);
  return std::string(tree.encoded().view().bytes);
}

std::string random_segment(RandomBson& random) {
  return random.pick({"a", "a", "b", "b", "0", "1"});
}

std::string random_path(RandomBson& random) {
  std::string path = random_segment(random);
  for (std::size_t more = random.below(3); more > 0; --more)
    path = join(path, random_segment(random));
  return path;
}

Names random_paths(RandomBson& random) {
  Names paths(random.below(3));
  for (std::string& path : paths) path = random_path(random);
  return paths;
}

MergedRules random_rules(RandomBson& random) {
  MergedRules rules{.exclude = random_paths(random), .hash = random_paths(random)};
  if (random.below(3) == 0) rules.include = random_paths(random);
  if (random.below(2) == 0) {
    const std::string parent = random.pick({"", "a.", "a.b."});
    rules.rename.push_back({parent + "a", parent + random.pick({"b", "a longer name"})});
  }
  return rules;
}

/// Deep, and with the rules' own names, so that most rules find something.
void fill(Builder& built, RandomBson& random, int depth) {
  for (std::size_t fields = 1 + random.below(3); fields > 0; --fields) {
    const std::string name = random.below(4) == 0   ? random.name()
                             : random.below(4) == 0 ? random_path(random)
                                                    : random_segment(random);
    if (depth == 0 || random.below(3) == 0) {
      built.value(name, random.value(1).view());
    } else {
      fill(random.below(3) == 0 ? built.open_array(name) : built.open(name), random, depth - 1);
      built.close();
    }
  }
}

TEST(FieldRules, AgreeWithANaiveVersionOnRandomDocuments) {
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    RandomBson random(seed);
    const MergedRules rules = random_rules(random);
    const std::string key = random.pick({"one key", "another key"});
    Builder built;
    fill(built.value("_id", random.id().view()), random, 3);
    const bson::OwnedDocument document = built.finish();
    std::string out = "before";
    FieldRules(rules, key).apply(document.view(), out);
    ASSERT_EQ(out, "before" + naive(document.view(), rules, key))
        << "seed " << seed << ": " << bson::to_extended_json(document.view().as_value());
  }
}

/// Opens the way to `path` in a random shape: dotted names, arrays, and objects with numeric keys.
void plant(Builder& built, RandomBson& random, const Names& path, std::string_view marker) {
  std::string name = path.front();
  for (const std::string& segment : std::span(path).subspan(1)) {
    if (random.below(3) == 0) {
      name = join(random.below(2) == 0 ? name : join(name, "7"), segment);
      continue;
    }
    for (std::size_t levels = random.below(3); levels > 0; --levels) {
      fill(random.below(2) == 0 ? built.open_array(name) : built.open(name), random, 1);
      name = "12";
    }
    fill(built.open(std::exchange(name, segment)), random, 1);
  }
  if (random.below(2) == 0) built.open(std::exchange(name, "inside"));
  built.text(name, marker);
}

TEST(FieldRules, AMarkerUnderARestrictedPathNeverLeaves) {
  constexpr std::string_view marker = "PLANTED SECRET";
  for (std::uint64_t seed = 0; seed < 5000; ++seed) {
    RandomBson random(seed);
    MergedRules rules = random_rules(random);
    const std::string path = random_path(random);
    (random.below(2) == 0 ? rules.exclude : rules.hash).push_back(path);
    Builder built;
    fill(built, random, 1);
    plant(built, random, split(path), marker);
    const bson::OwnedDocument document = built.finish();
    ASSERT_TRUE(document.view().bytes().contains(marker));
    std::string out;
    FieldRules(rules, "key").apply(document.view(), out);
    ASSERT_FALSE(out.contains(marker)) << "seed " << seed;
    ASSERT_TRUE(bson::Document::parse(out)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace leafcutter
