#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bson/view.h"

namespace leafcutter::search {

inline constexpr std::string_view deleted_at_field = "deleted_at";
/// Holds the key of a document whose id is a hash.
inline constexpr std::string_view key_field = "_leafcutter_key";

/// The fields that a stored document has besides those of the source.
struct Extras {
  std::string_view deleted_at;  ///< Empty: it is live.
  std::optional<std::string_view> key;
};

/// A stored document taken apart again.
struct Restored {
  bson::OwnedDocument document;  ///< With its own names, and with the types of JSON.
  std::string deleted_at;
  bool is_readable = false;  ///< If not, nothing of it is left.
};

/// How a document stands in an index: plain JSON without `_id`, and with the names escaped that the
/// server would refuse or take apart. docs/elasticsearch.md has the rules. One thread at a time.
class StoredForm {
 public:
  explicit StoredForm(bool deletes_softly) : deletes_softly_(deletes_softly) {}

  void append(bson::Document document, const Extras& extras, std::string& out);
  [[nodiscard]] Restored restore(std::string_view stored) const;

 private:
  [[nodiscard]] bool is_reserved(std::string_view name) const;
  void copy_escaping(bson::Value container, bool is_top);

  bool deletes_softly_;
  std::string escaped_;
};

/// Appends a stored text that has no field `deleted_at`, with one, and on one line.
void append_marked(std::string_view stored, std::string_view deleted_at, std::string& out);

/// Takes the field that holds `key` off the end of a stored text, if it is there.
[[nodiscard]] std::string without_key(std::string_view stored, std::string_view key);

}  // namespace leafcutter::search
