#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "bson/view.h"

namespace leafcutter::bson {

/// Writes one document or array. Inside an array the name is ignored, so pass "". A name holds no
/// NUL.
///
///     Builder().text("find", name).open("filter").value("_id", id).close().finish()
class Builder {
 public:
  explicit Builder(Type root = Type::document);

  /// A missing value adds nothing.
  Builder& value(std::string_view name, Value content);
  Builder& text(std::string_view name, std::string_view content);
  Builder& boolean(std::string_view name, bool content);
  Builder& int32(std::string_view name, std::int32_t content);
  Builder& int64(std::string_view name, std::int64_t content);
  Builder& float64(std::string_view name, double content);
  Builder& date(std::string_view name, WallTime content);
  Builder& timestamp(std::string_view name, std::uint64_t content);
  Builder& binary(std::string_view name, std::string_view content, std::uint8_t subtype = 0);
  Builder& document(std::string_view name, Document content);
  Builder& array(std::string_view name, Document content);
  /// Adds every element of `content`.
  Builder& splice(Document content);

  /// Starts a nested document or array, which lasts until the matching close().
  Builder& open(std::string_view name);
  Builder& open_array(std::string_view name);
  Builder& close();

  void reserve(std::size_t bytes) { bytes_.reserve(bytes); }
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  /// Closes whatever is open. The builder is spent afterwards.
  [[nodiscard]] OwnedDocument finish();

 private:
  struct Container {
    std::size_t offset;
    bool is_array;
    std::uint32_t count = 0;
  };

  void begin_element(Type type, std::string_view name);
  Builder& begin_container(Type type);
  template <class Number>
  Builder& append(Number number);

  std::string bytes_;
  std::vector<Container> open_;
};

}  // namespace leafcutter::bson
