#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bson/key.h"

/// Between `_id`s and the ids of an index's documents.
namespace leafcutter::search {

/// Which `_id`s go without a tag in one index.
struct KeyForm {
  bson::KeyType bare = bson::KeyType::none;
  /// In its place, a subtype of binary that is spelt as Monstache does.
  std::optional<std::uint8_t> bare_binary;

  /// The form in which `id` goes bare; an open one if there is none.
  [[nodiscard]] static KeyForm suiting(bson::Value id, bool follows_monstache);
  /// From name(). An unknown one gives an open form.
  [[nodiscard]] static KeyForm named(std::string_view name);

  [[nodiscard]] std::string name() const;
  [[nodiscard]] bool is_open() const { return bare == bson::KeyType::none && !bare_binary; }
  bool operator==(const KeyForm&) const = default;
};

/// Keeps its buffers from one `_id` to the next.
class DocumentId {
 public:
  /// False if `id` stands for a foreign document that cannot be in such an index.
  [[nodiscard]] bool set(bson::Value id, const KeyForm& form);

  /// As a JSON string.
  void append_to(std::string& out) const;
  /// The key if the server would refuse it, so that the id is its hash and it must be stored.
  [[nodiscard]] std::optional<std::string_view> unfit_key() const;

 private:
  std::string key_;
  std::string hash_;
};

[[nodiscard]] bool is_hashed(std::string_view document_id);

/// `stored_key` counts only if the id is hashed. What belongs to no `_id` gives a bson::foreign_id.
[[nodiscard]] bson::OwnedValue id_of_document(std::string_view document_id,
                                              std::string_view stored_key, const KeyForm& form);

/// `text` is valid UTF-8.
void append_quoted(std::string_view text, std::string& out);

}  // namespace leafcutter::search
