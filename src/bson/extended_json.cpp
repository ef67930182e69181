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
  const std::unique_ptr<bson_t, decltype(&bson_destroy)> document(
      bson_new_from_json(reinterpret_cast<const std::uint8_t*>(&json.front()),
                         static_cast<ssize_t>(json.size()), nullptr),
      &bson_destroy);
  if (!document) return std::nullopt;
  return OwnedDocument(
      Document({reinterpret_cast<const char*>(bson_get_data(document.get())), document->len}));
}

}  // namespace leafcutter::bson
