#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "config/values.h"
#include "import/json.h"

namespace leafcutter::importing {

using config::Words;

/// What became of a setting that has no plain equivalent, the gravest first.
enum class Fate : std::uint8_t {
  untranslated,  ///< It holds data back, so without it more would leave.
  other_bytes,   ///< Consumers would meet keys or values that they do not know.
  differs,       ///< It has an equivalent that is not quite the same.
  dropped,       ///< It has none, and the messages are the same without it.
  stray,         ///< It is not a setting.
};

struct Remark {
  Fate fate;
  std::string key;
  std::string text;  ///< Never holds a value of the connector's.
};

/// A connector's configuration. Reading a setting takes it out, so what is left at the end is what
/// nothing has understood. A value that is wrong reads as absent, and is kept as a fault.
class Settings {
 public:
  explicit Settings(const Node& map);

  /// Of a scalar, trimmed as Kafka does it. Nothing if it is absent or null.
  std::optional<std::string> given(const std::string& key);
  /// Empty if absent. For a value that gets printed, so it may not refer to a config provider.
  std::string text(const std::string& key);
  bool flag(const std::string& key, bool otherwise);
  std::optional<std::int64_t> number(const std::string& key);
  /// One of `choices`, in any case. The first if it is absent or empty.
  std::string_view choice(const std::string& key, const Words& choices);
  /// Separated by commas.
  std::vector<std::string> list(const std::string& key);
  /// Given as JSON or as a string of it. Null if absent.
  Node json(const std::string& key, Node::Kind kind);

  /// Whether it is there, and neither null nor empty. Does not take it out.
  [[nodiscard]] bool has(const std::string& key) const;
  /// Takes out and names the keys that `pattern` matches. It may end in `*`.
  std::vector<std::string> take(std::string_view pattern);
  /// The same, with a remark on each that has a value.
  void dismiss(const Words& patterns, Fate fate, std::string_view why);

  void remark(Fate fate, std::string key, std::string text);
  void refuse(const std::string& key, std::string_view fault, std::string hint = {});

  [[nodiscard]] const std::vector<Remark>& remarks() const { return remarks_; }
  [[nodiscard]] bool has_remark(Fate fate) const;
  /// The first fault.
  [[nodiscard]] const Result<>& outcome() const { return outcome_; }

 private:
  Node take_value(const std::string& key);

  std::map<std::string, Node, std::less<>> left_;
  std::vector<Remark> remarks_;
  Result<> outcome_;
};

/// A key for a message or a comment, unless it looks as if a value has slipped into it.
[[nodiscard]] std::string shown_key(std::string_view key);

}  // namespace leafcutter::importing
