#include "rules/rewriter.h"

#include <algorithm>

#include "bson/appender.h"
#include "bson/identity.h"
#include "config/field_path.h"
#include "rules/hmac.h"

namespace leafcutter::rules {
namespace {

using bson::Document;
using bson::Element;
using bson::Type;
using bson::Value;

std::vector<const PathTree*>& thread_stack() {
  thread_local std::vector<const PathTree*> stack;
  return stack;
}

}  // namespace

Rewriter::Rewriter(const PathTree& root, std::string_view hash_key, std::string& out)
    : root_(root), hash_key_(hash_key), stack_(thread_stack()), out_(out) {}

Place Rewriter::start() {
  stack_.assign(1, &root_);
  return {.named = &root_, .last = 1, .included = root_.included};
}

/// Moves `exclude` and `hash` down one segment.
void Rewriter::follow_restrictions(Place& place, std::string_view segment) {
  if (place.first == place.last) return;
  // An object with numeric keys is what `$set: {"cards.0.pin": …}` makes of a missing array.
  const bool is_position = field_path::is_position(segment);
  const auto first = static_cast<std::uint32_t>(stack_.size());
  const auto push = [&](const PathTree* node) {
    if (std::find(stack_.begin() + first, stack_.end(), node) == stack_.end()) {
      stack_.push_back(node);
    }
  };
  for (std::uint32_t at = place.first; at != place.last; ++at) {
    const PathTree* node = stack_[at];
    if (is_position && node != &root_) push(node);
    const PathTree* child = node->find(segment);
    if (child == nullptr) continue;
    place.excluded |= child->excluded;
    if (child->hashed && place.hashing == Hashing::no) place.hashing = Hashing::yes;
    if (child->restricts_below) push(child);
  }
  place.first = first;
  place.last = static_cast<std::uint32_t>(stack_.size());
}

Place Rewriter::enter_field(Place place, std::string_view name) {
  while (true) {
    const std::string_view segment(name.begin(), std::ranges::find(name, '.'));
    follow_restrictions(place, segment);
    if (place.named != nullptr) place.named = place.named->find(segment);
    if (segment.size() == name.size()) break;
    name.remove_prefix(segment.size() + 1);
  }
  // Only after the last segment, or including `a` would let a field named `a.b` through.
  place.included |= place.named != nullptr && place.named->included;
  return place;
}

Place Rewriter::enter_position(Place place, std::string_view position) {
  follow_restrictions(place, position);
  return place;
}

bool Rewriter::keeps(const Place& parent, std::string_view name, Value value) {
  if (!value) return false;
  const std::size_t top = stack_.size();
  const bool stays = !enter_field(parent, name).drops(value);
  stack_.resize(top);
  return stays;
}

bool Rewriter::excludes_position(const Place& place) const {
  for (std::uint32_t at = place.first; at != place.last; ++at) {
    for (const PathTree& child : stack_[at]->children) {
      if (child.excluded && field_path::is_position(child.name)) return true;
    }
  }
  return false;
}

/// False for most fields that no rule names, and never for one that a rule reaches.
bool Rewriter::may_be_named(const Place& parent, const Element& field) const {
  const auto initial = static_cast<unsigned char>(field.bytes[1]);
  if (initial >= '0' && initial <= '9') return true;
  for (std::uint32_t at = parent.first; at != parent.last; ++at) {
    if (stack_[at]->initials[initial]) return true;
  }
  return parent.named != nullptr && parent.named->initials[initial];
}

/// Pushes the renames whose new name is taken by a field that stays.
void Rewriter::push_blocked_renames(Document document, const Place& place) {
  for (const PathTree& child : place.named->children) {
    if (!child.new_name.empty() && keeps(place, child.new_name, document[child.new_name])) {
      stack_.push_back(&child);
    }
  }
}

void Rewriter::write_document(Document document, const Place& place, bool is_root) {
  bson::Appender written(out_);
  const auto blocked_first = std::ssize(stack_);
  if (place.named != nullptr && place.named->renames_child) push_blocked_renames(document, place);
  const auto blocked_last = std::ssize(stack_);
  const auto is_renamed = [&](const PathTree* node, std::string_view name) {
    // Hashing comes first, so what is hashed whole keeps the source's names.
    return node != nullptr && !node->new_name.empty() && node->name == name &&
           place.hashing == Hashing::no &&
           std::count(stack_.begin() + blocked_first, stack_.begin() + blocked_last, node) == 0;
  };

  // Fields that pass unchanged are copied in runs.
  const char* run = document.bytes().data() + 4;
  const auto end_run_at = [&](const Element& field) {
    if (run != field.bytes.data()) out_.append(run, field.bytes.data() - run);
    run = field.bytes.data() + field.bytes.size();
  };
  for (const Element& field : document) {
    if (is_root && field.name == "_id") continue;
    if (!may_be_named(place, field)) {
      if (!place.included) end_run_at(field);
      continue;
    }
    stack_.resize(blocked_last);
    const Place inner = enter_field(place, field.name);
    const bool renamed = is_renamed(inner.named, field.name);
    if (inner.drops(field.value)) {
      end_run_at(field);
    } else if (renamed || inner.changes(field.value)) {
      end_run_at(field);
      write_element(renamed ? inner.named->new_name : field.name, field.value, inner);
    }
  }
  out_.append(run, &document.bytes().back() - run);
  written.close();
}

void Rewriter::write_array(Document array, const Place& place) {
  bson::Appender written(out_);
  const std::size_t top = stack_.size();
  std::uint32_t read = 0;
  for (const Element& item : array) {
    stack_.resize(top);
    const Place inner = enter_position(place, bson::IndexName(read++).view());
    if (!inner.drops(item.value)) write_element(written.next_index().view(), item.value, inner);
  }
  written.close();
}

void Rewriter::write_element(std::string_view name, Value value, const Place& place) {
  const bool changes = place.changes(value);
  const bool hashes = changes && place.hashing == Hashing::yes && value.type != Type::array;
  out_ += static_cast<char>(hashes ? Type::string : value.type);
  out_ += name;
  out_ += '\0';
  if (!changes) {
    out_ += value.bytes;
  } else if (hashes) {
    write_hash(value, place);
  } else if (value.type == Type::array) {
    write_array(value.as_document(), place);
  } else {
    write_document(value.as_document(), place, false);
  }
}

void Rewriter::write_hash(Value value, Place place) {
  const std::size_t start = out_.size();
  if (value.type == Type::document) {
    // Filtered first, so that the hash does not depend on what is excluded.
    place.hashing = Hashing::later;
    write_document(value.as_document(), place, false);
    value.bytes = std::string_view(out_).substr(start);
  }
  // No UTF-8 text holds the byte 0xff, so other types never share a hash with a string.
  const HexDigest digest = value.type == Type::string || value.type == Type::symbol
                               ? hmac_sha256(hash_key_, "", value.as_string())
                               : hmac_sha256(hash_key_, "\xff", bson::canonical_id(value));
  out_.resize(start);
  constexpr std::uint32_t length = HexDigest().size() + 1;
  out_.append(reinterpret_cast<const char*>(&length), sizeof length);
  out_.append(digest.data(), digest.size());
  out_ += '\0';
}

}  // namespace leafcutter::rules
