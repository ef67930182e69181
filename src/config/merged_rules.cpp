#include "config/merged_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "config/field_path.h"
#include "config/pipeline.h"
#include "config/spelling.h"

namespace leafcutter {
namespace {

using field_path::is_within;
using Paths = std::vector<std::string>;
using Entries = std::vector<const CollectionRules*>;

Paths outermost(const Paths& paths) {
  const std::set<std::string_view> distinct(paths.begin(), paths.end());
  Paths kept;
  for (const std::string_view path : distinct) {
    std::size_t dot = path.find('.');
    while (dot != std::string_view::npos && !distinct.contains(path.substr(0, dot))) {
      dot = path.find('.', dot + 1);
    }
    if (dot == std::string_view::npos) kept.emplace_back(path);
  }
  return kept;
}

Paths united(Paths paths, const std::vector<RulePath>& more) {
  for (const RulePath& rule : more) paths.push_back(rule.path);
  return outermost(paths);
}

Paths intersected(const Paths& paths, const std::vector<RulePath>& others) {
  Paths common;
  for (const std::string& path : paths) {
    for (const RulePath& other : others) {
      if (field_path::overlap(path, other.path)) common.push_back(std::max(path, other.path));
    }
  }
  return outermost(common);
}

bool any_covers(const Paths& restricted, std::string_view path) {
  return std::ranges::any_of(restricted,
                             [&](std::string_view rule) { return field_path::covers(rule, path); });
}

bool restricts(const MergedRules& rules, std::string_view path) {
  return any_covers(rules.exclude, path) || any_covers(rules.hash, path);
}

void add_restrictions(MergedRules& rules, const CollectionRules& entry) {
  if (!entry.where.empty()) rules.where.push_back(entry.where);
  rules.pipeline.insert(rules.pipeline.end(), entry.pipeline.begin(), entry.pipeline.end());
  if (entry.include) {
    rules.include =
        rules.include ? intersected(*rules.include, *entry.include) : united({}, *entry.include);
  }
  rules.exclude = united(std::move(rules.exclude), entry.exclude);
  rules.hash = united(std::move(rules.hash), entry.hash);
}

Result<> add_rename(MergedRules& rules, const Rename& rename) {
  for (const Rename& other : rules.rename) {
    if (other.from == rename.from && other.to == rename.to) return {};
    if (other.from == rename.from || other.to == rename.to || other.from == rename.to ||
        other.to == rename.from) {
      return rename.location.refuse(
          fmt::format("renaming {} to {} clashes with renaming {} to {} on line {}",
                      quote_name(rename.from), quote_name(rename.to), quote_name(other.from),
                      quote_name(other.to), other.location.line),
          "let each name appear in one rename only");
    }
  }
  rules.rename.insert(std::ranges::upper_bound(rules.rename, rename.from, {}, &Rename::from),
                      rename);
  return {};
}

Result<> add_column(MergedRules& rules, const Column& column) {
  const auto other = std::ranges::find(rules.columns, column.path, &Column::path);
  if (other == rules.columns.end()) {
    rules.columns.push_back(column);
  } else if (other->type != column.type) {
    return column.location.refuse(fmt::format("the column {} has another type on line {}",
                                              quote_name(column.path), other->location.line),
                                  "give it one type");
  }
  return {};
}

/// The path in the source of a path in the target.
std::string before_renames(const MergedRules& rules, std::string_view path) {
  std::string source;
  for (const std::string_view segment : field_path::segments(path)) {
    if (!source.empty()) source += '.';
    source += segment;
    const auto rename = std::ranges::find(rules.rename, source, &Rename::to);
    if (rename != rules.rename.end()) source = rename->from;
  }
  return source;
}

Result<> check_column(const MergedRules& rules, const Column& column) {
  const std::string source = before_renames(rules, column.path);
  const std::string name = quote_name(column.path);
  if (rules.removes(source)) {
    return column.location.refuse(
        fmt::format("the column {} is on a path that the rules remove", name),
        "remove the column, or let the path through");
  }
  if (const std::string renamed = rules.renamed(source); renamed != column.path) {
    return column.location.refuse(fmt::format("the column {} is on a path that is renamed", name),
                                  "call it " + quote_name(renamed));
  }
  if (any_covers(rules.hash, source) && column.type != ColumnType::string &&
      column.type != ColumnType::json) {
    return column.location.refuse(fmt::format("the column {} holds hashes", name),
                                  "make its type string");
  }
  return {};
}

/// Someone who restricts a field under its new name would otherwise see it leave untouched.
Result<> check_names_source(const MergedRules& rules, const RulePath& rule) {
  const std::string source = before_renames(rules, rule.path);
  if (source == rule.path || restricts(rules, source)) return {};
  return rule.location.refuse(
      fmt::format("{} is a name given by rename, which comes last", quote_name(rule.path)),
      "name the source's field, " + quote_name(source));
}

Result<> check_read(const MergedRules& rules, const MergedRules& own, const config::FieldRead& read,
                    const Location& location) {
  for (const Paths* restricted : {&rules.exclude, &rules.hash}) {
    for (const std::string& path : *restricted) {
      if (!field_path::covers_part(path, read.path)) continue;
      return location.refuse(fmt::format("the pipeline reads {}, which holds the restricted {}",
                                         quote_name(read.path), quote_name(path)),
                             "read only the fields below it that are needed");
    }
  }
  if (read.verbatim && restricts(rules, read.path) && !restricts(own, read.path) &&
      !restricts(rules, read.into) && !rules.removes(read.into)) {
    return location.refuse(
        fmt::format("the pipeline copies {}, which another entry restricts, to {}",
                    quote_name(read.path), quote_name(read.into)),
        "exclude or hash the copy too");
  }
  return {};
}

Result<> check_against(const MergedRules& rules, const CollectionRules& entry) {
  for (const RulePath& rule : entry.exclude) LC_TRY(check_names_source(rules, rule));
  for (const RulePath& rule : entry.hash) LC_TRY(check_names_source(rules, rule));
  MergedRules own;
  add_restrictions(own, entry);
  for (const Stage& stage : entry.pipeline) {
    for (const config::FieldRead& read : config::effects_of(stage).reads) {
      LC_TRY(check_read(rules, own, read, stage.location));
    }
  }
  return {};
}

/// Only `current` entries give renames and columns; they are among `all`.
Result<MergedRules> merge(const Entries& all, const Entries& current) {
  MergedRules rules;
  for (const CollectionRules* entry : all) add_restrictions(rules, *entry);
  for (const CollectionRules* entry : current) {
    for (const Rename& rename : entry->rename) LC_TRY(add_rename(rules, rename));
  }
  for (const CollectionRules* entry : all) LC_TRY(check_against(rules, *entry));
  return rules;
}

}  // namespace

bool MergedRules::removes(std::string_view path) const {
  if (is_within(path, "_id")) return false;
  bool present = true;
  for (const Stage& stage : pipeline) present = config::effects_of(stage).leaves(path, present);
  const auto overlaps = [&](std::string_view other) { return field_path::overlap(path, other); };
  return !present || (include && std::ranges::none_of(*include, overlaps)) ||
         any_covers(exclude, path);
}

bool MergedRules::hashes(std::string_view path) const {
  return std::ranges::any_of(hash, [&](std::string_view rule) {
    return field_path::covers(rule, path) || field_path::covers_part(rule, path);
  });
}

std::string MergedRules::renamed(std::string_view path) const {
  std::string target;
  for (const std::string_view segment : field_path::segments(path)) {
    if (segment.begin() != path.begin()) target += '.';
    const auto found =
        std::ranges::find(rename, std::string_view(path.begin(), segment.end()), &Rename::from);
    target += found == rename.end() ? segment : field_path::leaf(found->to);
  }
  return target;
}

Result<> check_entry(const CollectionRules& entry) {
  LC_ASSIGN(const MergedRules rules, merge({&entry}, {&entry}));
  for (const Rename& rename : entry.rename) {
    if (!rules.removes(rename.from)) continue;
    return rename.location.refuse(
        fmt::format("{} is renamed, but the rules remove it first", quote_name(rename.from)),
        "let it through under this name, or drop the rename");
  }
  for (const Column& column : entry.columns) {
    // Another entry may rename a field to the column's path, or compute it.
    if (!any_covers(rules.exclude, before_renames(rules, column.path))) continue;
    LC_TRY(check_column(rules, column));
  }
  return {};
}

Result<MergedRules> merge_rules(const Config& config, const SinkConfig& sink, const Namespace& name,
                                std::span<const Namespace> former_names) {
  Entries all;
  Entries current;
  for (const auto* entries : {&config.collections, &sink.collections}) {
    for (const CollectionRules& entry : *entries) {
      const auto matches = [&](const Namespace& other) { return entry.pattern.matches(other); };
      if (matches(name)) current.push_back(&entry);
      if (matches(name) || std::ranges::any_of(former_names, matches)) all.push_back(&entry);
    }
  }
  LC_ASSIGN(MergedRules rules, merge(all, current));
  if (sink.log.images != Images::none && (!rules.where.empty() || !rules.pipeline.empty())) {
    return sink.location.refuse("sink " + sink.name + " has images, which where and pipeline of " +
                                    name.text() + " cannot be applied to",
                                "remove images, or filter with source.match and the field rules");
  }
  // A sink without columns may have rules that remove what another makes one of.
  const bool has_columns = std::holds_alternative<SqliteSinkConfig>(sink.type) ||
                           std::holds_alternative<BigQuerySinkConfig>(sink.type);
  if (!has_columns) return rules;
  for (const CollectionRules* entry : current) {
    for (const Column& column : entry->columns) {
      LC_TRY(check_column(rules, column));
      LC_TRY(add_column(rules, column));
    }
  }
  return rules;
}

}  // namespace leafcutter
