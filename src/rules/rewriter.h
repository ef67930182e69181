#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "bson/view.h"
#include "rules/path_tree.h"

/// The inside of FieldRules.
namespace leafcutter::rules {

enum class Hashing : std::uint8_t {
  no,
  yes,
  later,  ///< Inside a sub-document that is hashed whole once it has been filtered.
};

/// Where a value stands in the rules.
struct Place {
  /// For `include` and `rename`, which follow names only. Null once the path has left the tree.
  const PathTree* named = nullptr;
  /// For `exclude` and `hash`, a range of the stack: `cards.0` is at both `cards` and `cards.0`.
  std::uint32_t first = 0;
  std::uint32_t last = 0;
  bool included = false;  ///< Whole, as opposed to only some paths below.
  bool excluded = false;
  Hashing hashing = Hashing::no;

  /// Whatever the value.
  [[nodiscard]] bool drops_all() const {
    return excluded || !(included || (named != nullptr && named->includes_below));
  }

  [[nodiscard]] bool drops(bson::Value value) const {
    return drops_all() || !(included || value.is_container());
  }

  [[nodiscard]] bool changes(bson::Value value) const {
    if (hashing == Hashing::yes) return value.type != bson::Type::null;
    return value.is_container() &&
           (!included || first != last || (named != nullptr && named->renames_below));
  }
};

/// Follows names through the rules, and appends values as they may leave. A thread has one at a
/// time.
class Rewriter {
 public:
  Rewriter(const PathTree& root, std::string_view hash_key, std::string& out);

  /// The place of a whole document. Earlier places are void.
  [[nodiscard]] Place start();
  /// A name with dots in it is followed like the path that it spells.
  [[nodiscard]] Place enter_field(Place place, std::string_view name);
  [[nodiscard]] Place enter_position(Place place, std::string_view position);

  /// Whether the field `name` is there and leaves.
  [[nodiscard]] bool keeps(const Place& parent, std::string_view name, bson::Value value);
  /// Whether an array here loses an element for its position, so that later ones move up.
  [[nodiscard]] bool excludes_position(const Place& place) const;

  void write_document(bson::Document document, const Place& place, bool is_root);
  void write_element(std::string_view name, bson::Value value, const Place& place);

 private:
  void follow_restrictions(Place& place, std::string_view segment);
  [[nodiscard]] bool may_be_named(const Place& parent, const bson::Element& field) const;
  void push_blocked_renames(bson::Document document, const Place& place);
  void write_array(bson::Document array, const Place& place);
  void write_hash(bson::Value value, Place place);

  const PathTree& root_;
  std::string_view hash_key_;
  std::vector<const PathTree*>& stack_;
  std::string& out_;
};

}  // namespace leafcutter::rules
