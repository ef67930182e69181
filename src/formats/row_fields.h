#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// The columns of BigQuery's TARGET_changes. docs/bigquery.md describes them.
namespace leafcutter::formats::row {

inline constexpr std::string_view id = "_id";
inline constexpr std::string_view operation = "operation";
inline constexpr std::string_view source_time = "source_time";
inline constexpr std::string_view stamp = "stamp";
inline constexpr std::string_view change_id = "change_id";
inline constexpr std::string_view loaded_at = "loaded_at";
inline constexpr std::string_view provenance = "provenance";
inline constexpr std::string_view document = "document";
inline constexpr std::string_view update_description = "update_description";
inline constexpr std::string_view document_before = "document_before";
inline constexpr std::string_view details = "details";

enum class Type : std::uint8_t { string, timestamp, json };

struct Field {
  std::string_view name;
  Type type = Type::string;
  bool is_required = false;
  std::string_view description;
};

inline constexpr std::array fields{
    Field{id, Type::string, false, "The document's key. NULL for a drop, a rename and a resync."},
    Field{operation, Type::string, true, "insert, update, replace, delete, drop, rename or resync"},
    Field{source_time, Type::timestamp, true, "When the change was made, or the copy read."},
    Field{stamp, Type::string, true, "Orders the rows of one _id: the highest is the latest."},
    Field{change_id, Type::string, true, "The same in every row of a change that was sent again."},
    Field{loaded_at, Type::timestamp, true, "When the row was sent to BigQuery."},
    Field{provenance, Type::string, false, "exact, lookup or copy. NULL without a document."},
    Field{document, Type::json, false, "The document after the change."},
    Field{update_description, Type::json, false, "What an update set, removed and truncated."},
    Field{document_before, Type::json, false, "The document before the change, with images."},
    Field{details, Type::json, false, "The new name of a rename, or the reason for a resync."},
};

}  // namespace leafcutter::formats::row
