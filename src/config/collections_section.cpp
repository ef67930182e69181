#include <fmt/format.h>

#include "config/field_path.h"
#include "config/merged_rules.h"
#include "config/pipeline.h"
#include "config/sections.h"
#include "config/spelling.h"
#include "config/to_bson.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

Result<NamePattern> parse_pattern(const std::string& text, const Location& location) {
  const Namespace parts = Namespace::parse(text);
  if (!is_legal(parts)) {
    return location.refuse("this is not the name of a collection",
                           "write database.collection, like shop.orders or \"shop.*\"");
  }
  if (is_reserved(parts)) {
    return location.refuse(quote_name(text) + " cannot be mirrored",
                           "leave out admin, config, local, system.* and _leafcutter");
  }
  return NamePattern{parts};
}

Result<> check_path(std::string_view path, const Location& location) {
  constexpr std::size_t most_segments = 100;
  const std::vector<std::string_view> segments = field_path::segments(path);
  if (segments.size() > most_segments) {
    return location.refuse("a path has more than 100 parts", "MongoDB nests no deeper");
  }
  for (const std::string_view segment : segments) {
    // Taken as names, these would match nothing and so let the field through.
    if (segment.empty() || segment == "$" || segment.contains('*') || segment.ends_with(']')) {
      return location.refuse(
          quote_name(path) + " is not a path",
          "join field names with dots, like cards.pin, which reaches through arrays by itself");
    }
  }
  return {};
}

Result<> check_not_id(std::string_view path, const Location& location, std::string_view rule) {
  if (!field_path::is_within(path, "_id")) return {};
  return location.refuse(fmt::format("_id always passes unchanged, so {} cannot name it", rule),
                         "remove it from the rule");
}

Result<std::vector<RulePath>> read_paths(const Node& node) {
  LC_ASSIGN(const std::vector<Node> items, read_list(node, "[name, address.street]"));
  std::vector<RulePath> paths;
  for (const Node& item : items) {
    LC_ASSIGN(std::string path, read_text(item));
    LC_TRY(check_path(path, item.location));
    if (!item.quoted && (path.contains(", ") || path.contains(" - "))) {
      return item.location.refuse("this looks like several paths in one item",
                                  "give each its own item, or put it in quotes if it is one");
    }
    if (node.key != "include") LC_TRY(check_not_id(path, item.location, node.key));
    paths.push_back({std::move(path), item.location});
  }
  return paths;
}

Result<> check_map(const Node& node, std::string_view example) {
  if (node.is_map()) return {};
  return node.location.refuse(quote_name(node.key) + " must be a map",
                              fmt::format("write it like {}", example));
}

Result<bson::OwnedDocument> read_where(const Node& node) {
  LC_TRY(check_map(node, "{status: {$ne: draft}}"));
  LC_ASSIGN(bson::OwnedDocument query, to_bson(node));
  LC_TRY(check_query(query.view(), node.location));
  return query;
}

Result<std::vector<Stage>> read_pipeline(const Node& node) {
  LC_ASSIGN(const std::vector<Node> items, read_list(node, "[{$set: {total: {$sum: $prices}}}]"));
  std::vector<Stage> stages;
  for (const Node& item : items) {
    Stage stage{.location = item.location};
    if (item.is_map()) {
      LC_ASSIGN(stage.document, to_bson(item));
    }
    LC_TRY(check_stage(stage));
    stages.push_back(std::move(stage));
  }
  return stages;
}

Result<std::vector<Rename>> read_renames(const Node& node) {
  LC_TRY(check_map(node, "{old: new}"));
  std::vector<Rename> renames;
  for (const Node& child : node.children) {
    LC_ASSIGN(const std::string to, read_text(child));
    for (const std::string& path : {child.key, to}) {
      LC_TRY(check_path(path, child.location));
      LC_TRY(check_not_id(path, child.location, "rename"));
    }
    if (const std::string_view parent = field_path::parent(child.key);
        parent != field_path::parent(to)) {
      return child.location.refuse(
          fmt::format("rename cannot move {} to another parent", quote_name(child.key)),
          fmt::format("write {}, or move it with $set in a pipeline",
                      quote_name(std::string(parent).append(field_path::leaf(to)))));
    }
    if (to != child.key) renames.push_back({child.key, to, child.location});
  }
  return renames;
}

Result<std::vector<Column>> read_columns(const Node& node) {
  LC_TRY(check_map(node, "{status: string, total: number}"));
  std::vector<Column> columns;
  for (const Node& child : node.children) {
    LC_TRY(check_path(child.key, child.location));
    LC_ASSIGN(const std::size_t type,
              read_choice(child, {"string", "integer", "number", "boolean", "timestamp", "json"}));
    columns.push_back({child.key, static_cast<ColumnType>(type), child.location});
  }
  return columns;
}

Result<> read_rules(const Node& node, CollectionRules& entry) {
  LC_TRY(check_keys(
      node, "collection " + entry.pattern.parts.text(),
      {"where", "pipeline", "include", "exclude", "hash", "rename", "columns", "optional"}));
  LC_TRY(read_optional(node, "where", entry.where, read_where));
  LC_TRY(read_optional(node, "pipeline", entry.pipeline, read_pipeline));
  LC_TRY(read_optional(node, "include", entry.include, read_paths));
  LC_TRY(read_optional(node, "exclude", entry.exclude, read_paths));
  LC_TRY(read_optional(node, "hash", entry.hash, read_paths));
  LC_TRY(read_optional(node, "rename", entry.rename, read_renames));
  LC_TRY(read_optional(node, "columns", entry.columns, read_columns));
  LC_TRY(read_optional(node, "optional", entry.optional, read_boolean));
  return check_entry(entry);
}

}  // namespace

Result<std::vector<CollectionRules>> read_collections(const Node& node) {
  if (node.children.empty()) {
    return node.location.refuse("\"collections\" must list at least one collection",
                                "write it like [shop.orders], or as a map from names to rules");
  }
  std::vector<CollectionRules> entries;
  for (const Node& child : node.children) {
    if (node.is_list() && child.is_map()) {
      return child.location.refuse("a list of collections takes names only",
                                   "to give rules, make it a map: remove each leading -");
    }
    CollectionRules entry{.location = child.location};
    LC_ASSIGN(entry.pattern, parse_pattern(node.is_map() ? child.key : child.text, child.location));
    if (node.is_map() && !child.is_null()) LC_TRY(read_rules(child, entry));
    entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace leafcutter::config
