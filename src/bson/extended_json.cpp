#include "bson/extended_json.h"

#include <bson/bson.h>

#include <memory>

#include "base/text.h"
#include "bson/builder.h"

namespace leafcutter::bson {

std::string to_extended_json(Value value) {
  const OwnedDocument wrapper = Builder().value("", value).finish();
  const std::string_view bytes = wrapper.view().bytes();
  bson_t document;
  bson_init_static(&document, reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  const std::unique_ptr<char, decltype(&bson_free)> json(
      bson_as_relaxed_extended_json(&document, nullptr), &bson_free);
  // The library refuses invalid UTF-8.
  if (!json || !value) return R"({ "$bson" : ")" + hex(bytes) + R"(" })";
  constexpr std::string_view head = R"({ "" : )";
  constexpr std::string_view tail = " }";
  const std::string_view text = json.get();
  return std::string(text.substr(head.size(), text.size() - head.size() - tail.size()));
}

std::optional<OwnedDocument> from_extended_json(std::string_view json) {
  if (json.empty()) return std::nullopt;
  bson_t document;
  if (!bson_init_from_json(&document, &json.front(), static_cast<ssize_t>(json.size()), nullptr)) {
    return std::nullopt;
  }
  OwnedDocument owned(
      Document({reinterpret_cast<const char*>(bson_get_data(&document)), document.len}));
  bson_destroy(&document);
  return owned;
}

}  // namespace leafcutter::bson
