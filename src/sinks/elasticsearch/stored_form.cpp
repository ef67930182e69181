#include "sinks/elasticsearch/stored_form.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/bytes.h"
#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/elasticsearch/document_ids.h"

namespace leafcutter::search {
namespace {

/// What Elasticsearch, OpenSearch, their plugins or Lucene keep for themselves at the top level.
constexpr auto metadata_names = std::to_array<std::string_view>({"__soft_deletes",
                                                                 "_data_stream_timestamp",
                                                                 "_doc_count",
                                                                 "_feature",
                                                                 "_field_names",
                                                                 "_id",
                                                                 "_ignored",
                                                                 "_ignored_source",
                                                                 "_index",
                                                                 "_index_mode",
                                                                 "_inference_fields",
                                                                 "_nested_path",
                                                                 "_primary_term",
                                                                 "_recovery_source",
                                                                 "_recovery_source_size",
                                                                 "_routing",
                                                                 "_seq_no",
                                                                 "_size",
                                                                 "_source",
                                                                 "_tier",
                                                                 "_tombstone",
                                                                 "_ts_routing_hash",
                                                                 "_tsid",
                                                                 "_type",
                                                                 "_version",
                                                                 key_field});

/// Whether `name` is `stem` after any number of underscores.
bool is_form_of(std::string_view name, std::string_view stem) {
  return name.ends_with(stem) && name.find_first_not_of('_') >= name.size() - stem.size();
}

/// The size of the character at the start, if Java takes it for white space.
std::size_t space_size(std::string_view text) {
  if (static_cast<unsigned char>(text.front()) <= ' ') return 1;
  const std::string_view three = text.substr(0, 3);
  const bool is_space = (three >= "\u2000" && three <= "\u200a") || three == "\u1680" ||
                        three == "\u2028" || three == "\u2029" || three == "\u205f" ||
                        three == "\u3000";
  return is_space ? 3 : 0;
}

bool is_blank(std::string_view name) {
  while (!name.empty() && space_size(name) != 0) name.remove_prefix(space_size(name));
  return name.empty();
}

bool starts_with_escape(std::string_view text) {
  return text.size() >= 3 && text.front() == '%' &&
         text.substr(1, 2).find_first_not_of("0123456789ABCDEF") == std::string_view::npos;
}

/// No name holds a NUL, so its escape is free to stand for the empty one.
void append_escaped(std::string_view name, std::string& out) {
  const bool escapes_all = is_blank(name);
  if (name.empty()) out += "%00";
  if (!escapes_all && std::ranges::none_of(name, [](char c) { return c == '.' || c == '%'; })) {
    out += name;
    return;
  }
  for (; !name.empty(); name.remove_prefix(1)) {
    if (escapes_all || name.front() == '.' || starts_with_escape(name)) {
      fmt::format_to(std::back_inserter(out), "%{:02X}", static_cast<unsigned char>(name.front()));
    } else {
      out += name.front();
    }
  }
}

std::string unescaped(std::string_view name) {
  std::string own;
  while (!name.empty()) {
    auto byte = static_cast<unsigned char>(name.front());
    const bool is_escape = starts_with_escape(name);
    if (is_escape) std::from_chars(&name[1], &name[1] + 2, byte, 16);
    if (byte != 0) own += static_cast<char>(byte);
    name.remove_prefix(is_escape ? 3 : 1);
  }
  return own;
}

void add_unescaped(std::string_view name, bson::Value value, bson::Builder& out) {
  if (!value.is_container()) {
    out.value(unescaped(name), value);
    return;
  }
  value.type == bson::Type::array ? out.open_array(unescaped(name)) : out.open(unescaped(name));
  for (const bson::Element& inner : value.as_document())
    add_unescaped(inner.name, inner.value, out);
  out.close();
}

/// Of the BSON value that begins at `start` and ends with `out`.
void store_size(std::size_t start, std::string& out) {
  const auto size = static_cast<std::uint32_t>(out.size() - start);
  std::memcpy(&out[start], &size, sizeof size);
}

/// `out` ends with an object.
void add_field(std::string_view name, std::string_view text, std::string& out) {
  out.pop_back();
  out += out.back() == '{' ? "\"" : ",\"";
  out.append(name).append("\":");
  append_quoted(text, out);
  out += '}';
}

}  // namespace

bool StoredForm::is_reserved(std::string_view name) const {
  if (deletes_softly_ && is_form_of(name, deleted_at_field)) return true;
  return name.starts_with('_') && std::ranges::any_of(metadata_names, [&](std::string_view stem) {
           return is_form_of(name, stem);
         });
}

void StoredForm::copy_escaping(bson::Value container, bool is_top) {
  const std::size_t start = escaped_.size();
  escaped_.append(4, '\0');
  bool lacks_id = is_top;
  for (const auto& [name, value, bytes] : container.as_document()) {
    if (lacks_id && name == "_id") {
      lacks_id = false;
      continue;
    }
    escaped_ += static_cast<char>(value.type);
    if (is_top && is_reserved(name)) escaped_ += '_';
    if (container.type == bson::Type::document) append_escaped(name, escaped_);
    escaped_ += '\0';
    if (value.is_container()) {
      copy_escaping(value, false);
    } else if (value.type == bson::Type::code_with_scope) {
      const std::size_t at = escaped_.size();
      const std::size_t scope = 4 + bson::encoded_size(bson::Type::code, &value.bytes[4]);
      escaped_ += value.bytes.substr(0, scope);
      copy_escaping({bson::Type::document, value.bytes.substr(scope)}, false);
      store_size(at, escaped_);
    } else {
      escaped_ += value.bytes;
    }
  }
  escaped_ += '\0';
  store_size(start, escaped_);
}

void StoredForm::append(bson::Document document, const Extras& extras, std::string& out) {
  escaped_.clear();
  escaped_.reserve(document.bytes().size());
  copy_escaping(document.as_value(), true);
  bson::append_plain_json(bson::Document(escaped_).as_value(), out);
  if (!extras.deleted_at.empty()) add_field(deleted_at_field, extras.deleted_at, out);
  if (extras.key) add_field(key_field, *extras.key, out);
  if (escaped_.size() > mebibyte) std::string().swap(escaped_);
}

Restored StoredForm::restore(std::string_view stored) const {
  const std::optional<bson::OwnedDocument> parsed = bson::from_plain_json(stored);
  Restored restored{.is_readable = parsed.has_value()};
  bson::Builder own;
  // So that append() keeps a second `_id` of the source's.
  own.value("_id", {bson::Type::null});
  for (const auto& [name, value, bytes] : parsed ? parsed->view() : bson::Document()) {
    if (deletes_softly_ && name == deleted_at_field) {
      restored.deleted_at = value.as_string();
    } else if (name != key_field) {
      const bool was_reserved = name.starts_with('_') && is_reserved(name.substr(1));
      add_unescaped(was_reserved ? name.substr(1) : name, value, own);
    }
  }
  restored.document = own.finish();
  return restored;
}

void append_marked(std::string_view stored, std::string_view deleted_at, std::string& out) {
  const std::size_t start = out.size();
  out += stored.substr(0, stored.find_last_not_of(" \t\r\n", stored.rfind('}') - 1) + 1);
  out += '}';
  std::replace(out.begin() + static_cast<std::ptrdiff_t>(start), out.end(), '\n', ' ');
  add_field(deleted_at_field, deleted_at, out);
}

std::string without_key(std::string_view stored, std::string_view key) {
  std::string alone = "{}";
  add_field(key_field, key, alone);
  if (stored == alone) return "{}";
  alone.front() = ',';
  if (!stored.ends_with(alone)) return std::string(stored);
  return std::string(stored.substr(0, stored.size() - alone.size())) + '}';
}

}  // namespace leafcutter::search
