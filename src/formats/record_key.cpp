#include "formats/record_key.h"

#include <bson/bson.h>
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "bson/appender.h"
#include "bson/identity.h"
#include "bson/java_json.h"
#include "bson/json.h"
#include "bson/key.h"
#include "bson/spelling.h"
#include "formats/debezium.h"

// A habit's text is NUMBERS:SHAPE. NUMBERS has a letter for the type that the first, the second and
// each further number within an `_id` had when there first was one. SHAPE stands for the types of
// the first `_id` whose text does not tell them: ids of that shape go bare, and others bear a tag.
namespace leafcutter::formats {
namespace {

using bson::Appender;
using bson::JsonForm;
using bson::OwnedValue;
using bson::Type;
using bson::Value;

constexpr std::size_t most_numbers = 32;
constexpr std::size_t longest_shape = 32;

/// NUL for what is no number.
char letter_of(Type type) {
  if (type == Type::int32 || type == Type::int64) return type == Type::int32 ? 'i' : 'l';
  return type == Type::float64 ? 'd' : type == Type::decimal128 ? 'm' : '\0';
}

template <class Number>
OwnedValue value_of(Type type, Number number) {
  return OwnedValue({type, {reinterpret_cast<const char*>(&number), sizeof number}});
}

OwnedValue canonical(Value value) {
  const std::string bytes = bson::canonical_id(value);
  return OwnedValue({static_cast<Type>(bytes.front()), std::string_view(bytes).substr(1)});
}

/// Near an int64 or a double, and without zeros at the end of its fraction.
OwnedValue decimal_near(Value number) {
  constexpr int digits = 34;
  std::array<char, bson::longest_spelling> text{};
  if (number.type == Type::int64) {
    std::to_chars(text.begin(), text.end(), number.as_integer());
  } else {
    std::to_chars(text.begin(), text.end(), bson::load<double>(&number.bytes.front()),
                  std::chars_format::general, digits);
  }
  bson_decimal128_t decimal{};
  bson_decimal128_from_string(text.data(), &decimal);
  return value_of(Type::decimal128, decimal);
}

/// The same for all that equal `number`: of the type that `letter` stands for, if one is.
OwnedValue number_as(char letter, Value number) {
  OwnedValue common = canonical(number);
  const Value exact = common.view();
  OwnedValue wanted;
  if (letter == 'm' && exact.type != Type::decimal128) {
    wanted = decimal_near(exact);
  } else if (letter == 'i' && exact.type == Type::int64) {
    wanted = value_of(Type::int32, static_cast<std::int32_t>(exact.as_integer()));
  } else if (letter == 'd' && exact.type == Type::int64) {
    wanted = value_of(Type::float64, static_cast<double>(exact.as_integer()));
  }
  return wanted && bson::same_id(wanted.view(), exact) ? wanted : common;
}

/// Of all the ids that equal one, finds the one whose text is their key, and whether that text
/// could be another's. It keeps its memory from one id to the next.
class Representative {
 public:
  /// It lasts until this thread asks for the next.
  static const Representative& of(Value id, const LogConfig& log, const KeyHabit& habit) {
    thread_local Representative found;
    found.find(id, log, habit.text);
    return found;
  }

  [[nodiscard]] Value value() const { return {type_, bytes_}; }
  [[nodiscard]] bool needs_tag() const { return needs_tag_; }
  /// The habit with what this id settles.
  [[nodiscard]] const std::string& habit() const { return habit_; }

 private:
  void find(Value id, const LogConfig& log, std::string_view habit) {
    const std::size_t colon = std::min(habit.find(':'), habit.size());
    const std::string_view bare_shape = habit.substr(std::min(colon + 1, habit.size()));
    form_ = log.format == LogFormat::debezium ? JsonForm::relaxed : log.json;
    habit_ = habit.substr(0, colon);
    numbers_ = 0;
    needs_tag_ = false;
    bytes_.clear();
    shape_.clear();
    type_ = add(id);
    if (log.key == LogKey::id) note_bare_kind();
    if (shape_.size() > longest_shape) {
      shape_ = '#' + std::to_string(XXH3_64bits(shape_.data(), shape_.size()));
    }
    if (!shape_.empty() && !bare_shape.empty() && shape_ != bare_shape) needs_tag_ = true;
    const std::string_view settled = bare_shape.empty() && !needs_tag_ ? shape_ : bare_shape;
    if (!habit_.empty() || !settled.empty()) habit_.append(":").append(settled);
  }

  /// Without its quotes, a string can read like anything else.
  void note_bare_kind() {
    if (shape_.empty() || (type_ == Type::document && form_ == JsonForm::simplified)) {
      note(type_ == Type::string ? Type::string : Type::missing);
    }
  }

  template <class Byte>
  void note(Byte code) {
    const auto byte = static_cast<char>(code);
    std::array<char, 2> digits{};
    shape_.append(digits.data(), bson::spell_hex(digits.data(), {&byte, 1}));
  }

  [[nodiscard]] bool hides_type_of(Value value) const {
    const Type type = value.type;
    if (form_ == JsonForm::simplified) {
      return type == Type::string || type == Type::object_id || type == Type::date ||
             type == Type::binary || type == Type::decimal128;
    }
    if (form_ != JsonForm::plain) return false;
    if (type == Type::float64) return !std::isfinite(bson::load<double>(&value.bytes.front()));
    return type != Type::int32 && type != Type::int64 && type != Type::boolean;
  }

  /// Plain JSON spells a byte that is not UTF-8 with this.
  void check_text(std::string_view text) {
    if (form_ == JsonForm::plain && text.contains("\\x")) needs_tag_ = true;
  }

  Type add(Value value) {
    OwnedValue replaced;
    if (const char letter = letter_of(value.type); letter != '\0') {
      if (numbers_ == habit_.size() && numbers_ < most_numbers) habit_ += letter;
      const char wanted = numbers_ < habit_.size() ? habit_[numbers_++] : 'l';
      if (letter != wanted || letter == 'd' || letter == 'm') replaced = number_as(wanted, value);
    } else if (value.type == Type::symbol || value.type == Type::code_with_scope) {
      replaced = canonical(value);
    }
    if (replaced) value = replaced.view();
    if (hides_type_of(value)) {
      note(value.type);
      if (value.type == Type::binary) note(value.bytes[4]);
    }
    // The one reads like a DBRef, and the other's scope is no part of the shape.
    const bool is_obsolete = value.type == Type::db_pointer || value.type == Type::code_with_scope;
    if (is_obsolete && form_ != JsonForm::canonical) needs_tag_ = true;
    check_text(value.as_string());
    if (value.is_container()) {
      add_container(value.as_document());
    } else {
      bytes_ += value.bytes;
    }
    return value.type;
  }

  void add_container(bson::Document container) {
    Appender written(bytes_);
    for (const bson::Element& element : container) {
      check_text(element.name);
      // Plain JSON numbers a repeated name with this.
      if (form_ == JsonForm::plain && element.name.contains('#')) needs_tag_ = true;
      const std::size_t type_at = bytes_.size();
      written.begin(Type::missing, element.name);
      const Type type = add(element.value);
      bytes_[type_at] = static_cast<char>(type);
    }
    written.close();
  }

  JsonForm form_ = JsonForm::plain;
  Type type_ = Type::missing;
  std::string bytes_;
  std::string habit_;
  std::string shape_;
  std::size_t numbers_ = 0;  ///< How many letters of the habit have been used.
  bool needs_tag_ = false;
};

/// As a key schema gives it: a string as it is, and all else as JSON without outer quotes.
void append_bare_key(Value id, JsonForm form, std::string& out) {
  if (id.type == Type::string) {
    out += id.as_string();
    return;
  }
  const std::size_t start = out.size();
  bson::append_java_json(id, {.form = form}, out);
  if (out[start] != '"') return;
  out.pop_back();
  out.erase(start, 1);
}

void append_debezium_key(Value id, std::string& out) {
  thread_local std::string bytes;
  bytes.clear();
  bson::append_plain_json(write_debezium_key(id, Appender(bytes)).as_value(), out);
}

void append_natural_key(Value id, const LogConfig& log, std::string& out) {
  if (log.format == LogFormat::debezium) return append_debezium_key(id, out);
  if (log.key == LogKey::id) return append_bare_key(id, log.json, out);
  out += log.json == JsonForm::plain ? R"({"_id":)" : R"({"_id": )";
  bson::append_java_json(id, {.form = log.json}, out);
  out += '}';
}

}  // namespace

std::optional<KeyHabit> KeyHabit::settled_by(Value id, const LogConfig& log) const {
  if (!log.tombstones || !id || bson::foreign_key_of(id)) return std::nullopt;
  const std::string& settled = Representative::of(id, log, *this).habit();
  return settled == text ? std::nullopt : std::optional(KeyHabit{settled});
}

void append_record_key(Value id, const LogConfig& log, const KeyHabit& habit, std::string& out) {
  if (!log.tombstones) return append_natural_key(id, log, out);
  const Representative& chosen = Representative::of(id, log, habit);
  const std::size_t start = out.size();
  if (!chosen.needs_tag()) {
    append_natural_key(chosen.value(), log, out);
    if (!bson::looks_tagged(std::string_view(out).substr(start))) return;
    out.resize(start);
  }
  if (log.key == LogKey::id) return bson::append_key(id, bson::KeyType::none, out);
  // No `_id` has a field of this name.
  std::string bytes;
  Appender tagged(bytes);
  tagged.text("$key", bson::to_key(id, bson::KeyType::none));
  append_natural_key(tagged.close().as_value(), log, out);
}

std::string record_key(Value id, const LogConfig& log, const KeyHabit& habit) {
  std::string key;
  append_record_key(id, log, habit, key);
  return key;
}

}  // namespace leafcutter::formats
