#include "config/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "config/field_path.h"
#include "config/spelling.h"

namespace leafcutter::config {
namespace {

using bson::Element;
using bson::Type;
using bson::Value;

struct Forbidden {
  std::string_view name;
  std::string_view reason;
  std::string_view hint;
};

constexpr std::string_view unstable =
    "depends on more than the document, so a copy cannot follow it";
constexpr std::string_view use_constant = "use a fixed value";
constexpr std::string_view needs_index = "cannot run on documents that are looked up by _id";
constexpr std::string_view runs_script = "runs JavaScript, which cannot be checked";

constexpr auto forbidden = std::to_array<Forbidden>({
    {"$text", needs_index, "use $regex"},
    {"$near", needs_index, "use $geoWithin"},
    {"$nearSphere", needs_index, "use $geoWithin"},
    {"$geoNear", needs_index, "use $geoWithin"},
    {"$where", runs_script, "use $expr"},
    {"$function", runs_script, "use aggregation operators"},
    {"$rand", unstable, "use $toHashedIndexKey of a field"},
    {"$sampleRate", unstable, "use $mod on a field"},
    {"$meta", unstable, use_constant},
    {"$currentDate", unstable, use_constant},
    {"$createUUID", unstable, use_constant},
    {"$createObjectId", unstable, use_constant},
    {"$$NOW", unstable, use_constant},
    {"$$CLUSTER_TIME", unstable, use_constant},
    {"$$USER_ROLES", unstable, use_constant},
    {"$$SEARCH_META", unstable, use_constant},
});

constexpr auto stage_names =
    std::to_array<std::string_view>({"$match", "$set", "$addFields", "$unset", "$project"});

struct Context {
  bool in_pipeline = false;
  bool in_expression = false;  ///< A string that starts with `$` is a path or a variable.
};

Result<> check_allowed(std::string_view name, const Location& location) {
  const auto* found = std::ranges::find(forbidden, name, &Forbidden::name);
  if (found == forbidden.end()) return {};
  return location.refuse(fmt::format("{} {}", name, found->reason), std::string(found->hint));
}

Failure reads_everything(std::string_view what, const Location& location) {
  return location.refuse(
      fmt::format("{} reads the whole document, which would get round the field rules", what),
      "name each field that is needed, as $field");
}

Result<> check_value(Value value, Context context, const Location& location) {
  if (context.in_expression && value.as_string().starts_with("$$")) {
    const std::string_view variable = field_path::segments(value.as_string()).front();
    if (context.in_pipeline && (variable == "$$ROOT" || variable == "$$CURRENT")) {
      return reads_everything(variable, location);
    }
    return check_allowed(variable, location);
  }
  for (const Element& element : value.as_document()) {
    if (element.name == "$literal") continue;
    LC_TRY(check_allowed(element.name, location));
    if (context.in_pipeline) {
      if (element.name == "$getField" && !element.value["input"]) {
        return reads_everything("$getField without input", location);
      }
      if (element.name == "$let" && element.value["vars"]["CURRENT"]) {
        return reads_everything("$$CURRENT", location);
      }
    }
    const Context inner{context.in_pipeline, context.in_expression || element.name == "$expr"};
    LC_TRY(check_value(element.value, inner, location));
  }
  return {};
}

void collect_reads(Value expression, const std::string& into, bool verbatim,
                   std::vector<FieldRead>& reads) {
  if (const std::string_view text = expression.as_string();
      text.starts_with('$') && !text.starts_with("$$")) {
    reads.push_back({std::string(text.substr(1)), into, verbatim});
  }
  for (const Element& element : expression.as_document()) {
    if (element.name == "$literal") continue;
    collect_reads(element.value, into, verbatim && !element.name.starts_with('$'), reads);
  }
}

bool is_nested_fields(Value value) {
  return value.type == Type::document && !value.as_document().empty() &&
         !value.as_document().begin()->name.starts_with('$');
}

/// In `$project`, a number or a boolean keeps or removes its field.
std::optional<bool> as_flag(Value value) {
  switch (value.type) {
    case Type::boolean:
    case Type::int32:
    case Type::int64:
      return value.as_integer() != 0;
    case Type::float64:
      return bson::load<double>(&value.bytes.front()) != 0;
    case Type::decimal128:
      return bson::load<std::uint64_t>(&value.bytes.front()) != 0;
    default:
      return std::nullopt;
  }
}

void collect_fields(Value fields, const std::string& prefix, bool projects, StageEffects& effects) {
  for (const Element& field : fields.as_document()) {
    const std::string path = prefix + std::string(field.name);
    if (is_nested_fields(field.value)) {
      collect_fields(field.value, path + '.', projects, effects);
    } else if (const std::optional<bool> keeps = as_flag(field.value); projects && keeps) {
      (*keeps ? effects.kept : effects.removed).push_back(path);
    } else {
      (field.value.as_string() == "$$REMOVE" ? effects.removed : effects.computed).push_back(path);
      effects.drops_the_rest |= projects;
      collect_reads(field.value, path, true, effects.reads);
    }
  }
}

Result<> check_keeps_id(const StageEffects& effects, const Location& location) {
  const auto is_in_id = [](std::string_view path) { return field_path::is_within(path, "_id"); };
  const auto is_part_of_id = [](std::string_view path) { return path.starts_with("_id."); };
  if (std::ranges::any_of(effects.computed, is_in_id) ||
      std::ranges::any_of(effects.removed, is_in_id) ||
      std::ranges::any_of(effects.kept, is_part_of_id)) {
    return location.refuse("a stage may not change or remove _id, which identifies the copy",
                           "leave _id out of it");
  }
  return {};
}

Result<> check_unset(Value fields, const Location& location) {
  const auto is_path = [](Value value) { return !value.as_string().empty(); };
  if (is_path(fields) || (fields.type == Type::array && !fields.as_document().empty() &&
                          std::ranges::all_of(fields.as_document(), is_path, &Element::value))) {
    return {};
  }
  return location.refuse("$unset takes a path or a list of paths", "write it like $unset: [a, b]");
}

}  // namespace

Result<> check_query(bson::Document query, const Location& location) {
  return check_value(query.as_value(), {}, location);
}

Result<> check_stage(const Stage& stage) {
  const Location& location = stage.location;
  if (std::ranges::distance(stage.document.view()) != 1) {
    return location.refuse("a stage must be a map with one key", "start each stage with its own -");
  }
  const Element body = *stage.document.view().begin();
  if (std::ranges::find(stage_names, body.name) == stage_names.end()) {
    const std::optional<std::string_view> meant = nearest(body.name, stage_names);
    return location.refuse(
        fmt::format("pipeline cannot run the stage {}", quote_name(body.name)),
        meant ? fmt::format("did you mean \"{}\"?", *meant)
              : "use $match, $set, $addFields, $unset or $project, which keep a document's _id");
  }
  if (body.name == "$unset") {
    LC_TRY(check_unset(body.value, location));
  } else if (body.value.type != Type::document ||
             (body.name != "$match" && body.value.as_document().empty())) {
    return location.refuse(fmt::format("{} takes a map of fields", body.name),
                           fmt::format("write it like {}: {{field: 1}}", body.name));
  } else {
    const Context context{.in_pipeline = true, .in_expression = body.name != "$match"};
    LC_TRY(check_value(body.value, context, location));
  }
  return check_keeps_id(effects_of(stage), location);
}

StageEffects effects_of(const Stage& stage) {
  StageEffects effects;
  const Element body = *stage.document.view().begin();
  if (body.name == "$unset") {
    if (!body.value.is_container()) effects.removed.emplace_back(body.value.as_string());
    for (const Element& item : body.value.as_document()) {
      effects.removed.emplace_back(item.value.as_string());
    }
  } else if (body.name != "$match") {
    collect_fields(body.value, "", body.name == "$project", effects);
    // {_id: 1} may stand beside exclusions.
    effects.drops_the_rest |=
        !effects.kept.empty() &&
        (effects.removed.empty() || effects.kept != std::vector<std::string>{"_id"});
  }
  return effects;
}

bool StageEffects::leaves(std::string_view path, bool present_before) const {
  const auto overlaps = [&](std::string_view other) { return field_path::overlap(path, other); };
  const auto covers = [&](std::string_view other) { return field_path::covers(other, path); };
  if (overlaps("_id") || std::ranges::any_of(computed, overlaps)) return true;
  return present_before && std::ranges::none_of(removed, covers) &&
         (!drops_the_rest || std::ranges::any_of(kept, overlaps));
}

}  // namespace leafcutter::config
