#include "bson/json_reader.h"

#include <simdjson.h>

#include <charconv>
#include <limits>
#include <utility>

#include "base/bytes.h"
#include "bson/appender.h"
#include "bson/java_json.h"
#include "bson/wrappers.h"

namespace leafcutter::bson {
namespace {

namespace json = simdjson::ondemand;

/// Room for the 200 levels that a server accepts, in an event, around a wrapper.
constexpr int deepest = 220;
/// Room for a document before and after a change, and for its description.
constexpr std::size_t largest = 64 * mebibyte;

/// Keeps its memory from one text to the next.
struct Workspace {
  json::parser parser;
  std::string text;
  std::string scratch;
};

/// Turns each `\xNN` that was written with raw_byte_escape, in the string that ends `out` from
/// `start` on, back into its byte. `raw` is that string as it was written.
void restore_raw_bytes(std::string_view raw, std::size_t start, std::string& out) {
  constexpr std::string_view long_backslash = raw_byte_escape.substr(0, 6);
  const std::string text = out.substr(start);
  out.resize(start);
  std::size_t done = 0;
  for (std::size_t at = raw.find('\\'); at != std::string_view::npos; at = raw.find('\\', at + 2)) {
    const std::string_view escape = raw.substr(at);
    if (escape[1] != '\\' && !escape.starts_with(long_backslash) &&
        !escape.starts_with("\\u005C")) {
      continue;
    }
    // This escape stands for the next backslash of the text.
    const std::size_t backslash = text.find('\\', done);
    out.append(text, done, backslash - done);
    const std::string_view digits =
        escape.substr(std::min(raw_byte_escape.size(), escape.size()), 2);
    std::uint8_t byte = 0;
    const bool is_byte =
        escape.starts_with(raw_byte_escape) &&
        std::from_chars(digits.begin(), digits.end(), byte, 16).ptr == digits.end() && byte >= 0x80;
    out += is_byte ? static_cast<char>(byte) : '\\';
    done = backslash + (is_byte ? 4 : 1);
  }
  out.append(text, done);
}

/// Each function appends a value's bytes and gives its type, or Type::missing if it cannot.
class JsonReader {
 public:
  JsonReader(Workspace& workspace, std::string& out)
      : workspace_(workspace), out_(out), limit_(out.size() + largest) {}

  Type read_text(std::string_view text) {
    // Within an array, a scalar is read like any other value.
    std::string& padded = workspace_.text;
    padded.assign("[").append(text).append("]").append(simdjson::SIMDJSON_PADDING, ' ');
    json::document document;
    json::array values;
    if (workspace_.parser.iterate(padded.data(), text.size() + 2, padded.size()).get(document) ||
        document.get_array().get(values)) {
      return Type::missing;
    }
    Type type = Type::missing;
    for (auto item : values) {
      json::value value;
      if (type != Type::missing || item.get(value)) return Type::missing;
      type = read(value, 0);
      if (type == Type::missing) return type;
    }
    return document.at_end() ? type : Type::missing;
  }

  [[nodiscard]] std::string_view fault() const { return fault_; }

 private:
  Type refuse(std::string_view fault) {
    fault_ = fault;
    return Type::missing;
  }

  Type read(json::value value, int depth) {
    if (depth > deepest) return refuse("it is nested deeper than a document can be");
    if (out_.size() > limit_) return refuse("it is larger than a change can be");
    const std::string_view token = value.raw_json_token();
    switch (token.empty() ? '\0' : token.front()) {
      case '{':
        return read_object(value, depth);
      case '[':
        return read_array(value, depth);
      case '"':
        return read_string(value, token);
      case 't':
      case 'f': {
        bool truth = false;
        return value.get_bool().get(truth) ? Type::missing : put(Type::boolean, truth);
      }
      case 'n': {
        bool is_null = false;
        return value.is_null().get(is_null) || !is_null ? Type::missing : Type::null;
      }
      default:
        return read_number(value, token);
    }
  }

  template <class Number>
  Type put(Type type, Number number) {
    out_.append(reinterpret_cast<const char*>(&number), sizeof number);
    return type;
  }

  Type read_number(json::value value, std::string_view token) {
    using Double = std::numeric_limits<double>;
    // `legacy` leaves these bare. The parser passes over a value that it was not asked for.
    token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
    if (token == "NaN") return put(Type::float64, Double::quiet_NaN());
    if (token == "Infinity") return put(Type::float64, Double::infinity());
    if (token == "-Infinity") return put(Type::float64, -Double::infinity());
    if (std::int64_t integer = 0; !value.get_int64().get(integer)) {
      return std::in_range<std::int32_t>(integer)
                 ? put(Type::int32, static_cast<std::int32_t>(integer))
                 : put(Type::int64, integer);
    }
    double number = 0;
    return value.get_double().get(number) ? Type::missing : put(Type::float64, number);
  }

  /// `raw` is how `text` was written, without its quotes.
  void put_text(std::string_view text, std::string_view raw) {
    const std::size_t start = out_.size();
    out_ += text;
    if (raw.size() > text.size() && raw.contains(raw_byte_escape)) {
      restore_raw_bytes(raw, start, out_);
    }
    out_ += '\0';
  }

  Type read_string(json::value value, std::string_view token) {
    std::string_view text;
    if (value.get_string().get(text)) return Type::missing;
    const std::size_t start = out_.size();
    put(Type::string, std::uint32_t{0});
    put_text(text, token.substr(1, token.rfind('"') - 1));
    const auto length = static_cast<std::uint32_t>(out_.size() - start - 4);
    std::memcpy(&out_[start], &length, sizeof length);
    return Type::string;
  }

  /// The element's name is written, after a byte at `type_at` that waits for its type.
  bool read_element(json::value value, std::size_t type_at, int depth) {
    const Type type = read(value, depth + 1);
    out_[type_at] = static_cast<char>(type);
    return type != Type::missing;
  }

  Type read_array(json::value value, int depth) {
    json::array items;
    if (value.get_array().get(items)) return Type::missing;
    Appender array(out_);
    for (auto item : items) {
      const std::size_t type_at = out_.size();
      array.begin(Type::missing, array.next_index().view());
      json::value element;
      if (item.get(element) || !read_element(element, type_at, depth)) return Type::missing;
    }
    array.close();
    return Type::array;
  }

  Type read_object(json::value value, int depth) {
    json::object fields;
    if (value.get_object().get(fields)) return Type::missing;
    const std::size_t start = out_.size();
    Appender object(out_);
    bool may_be_wrapper = false;
    for (auto item : fields) {
      json::field field;
      if (std::move(item).get(field)) return Type::missing;
      const std::string_view raw = field.escaped_key();
      std::string_view name = raw;
      if (raw.contains('\\')) {
        if (field.unescaped_key().get(name)) return Type::missing;
        if (name.contains('\0')) return refuse("it has a name with a NUL");
      }
      const std::size_t type_at = out_.size();
      // A document's own name that looks like this has its `$` escaped.
      if (type_at == start + 4) may_be_wrapper = raw.starts_with('$');
      out_ += '\0';
      put_text(name, raw);
      if (!read_element(field.value(), type_at, depth)) return Type::missing;
    }
    const Document document = object.close();
    const Type type = may_be_wrapper ? unwrap(document, workspace_.scratch) : Type::missing;
    if (type == Type::missing) return Type::document;
    out_.resize(start);
    out_ += workspace_.scratch;
    return type;
  }

  Workspace& workspace_;
  std::string& out_;
  std::size_t limit_;
  std::string_view fault_ = "it is not valid JSON";
};

}  // namespace

Result<Type> append_value_of_json(std::string_view json, std::string& out) {
  thread_local std::optional<Workspace> workspace;
  if (!workspace) workspace.emplace();
  const std::size_t start = out.size();
  JsonReader reader(*workspace, out);
  const Type type = reader.read_text(json);
  // One huge text must not cost its memory for ever.
  if (json.size() > mebibyte) workspace.reset();
  if (type != Type::missing) return type;
  out.resize(start);
  return Failure({Remedy::reject, std::string(reader.fault())});
}

}  // namespace leafcutter::bson
