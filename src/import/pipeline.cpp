#include "import/pipeline.h"

#include <fmt/format.h>

#include <algorithm>

#include "config/field_path.h"

namespace leafcutter::importing {
namespace {

using field_path::is_within;
using Paths = std::vector<std::string>;

constexpr std::string_view needs_document = "it takes out the whole document, which always leaves";

/// False if a field is computed.
bool collect_flags(const Node& fields, const std::string& prefix, Paths& kept, Paths& removed) {
  return std::ranges::all_of(fields.children, [&](const Node& field) {
    const std::string path = prefix + field.key;
    if (field.key.starts_with('$')) return false;
    if (field.is_map()) {
      return !field.children.empty() && collect_flags(field, path + '.', kept, removed);
    }
    const bool keeps = field.text == "1" || field.text == "true";
    (keeps ? kept : removed).push_back(path);
    return !field.quoted && (keeps || field.text == "0" || field.text == "false");
  });
}

/// The field of the document that a path of the event is about; empty if there is none.
std::string field_of(std::string_view path) {
  for (const std::string_view start :
       {"fullDocument.", "fullDocumentBeforeChange.", "updateDescription.updatedFields."}) {
    if (path.starts_with(start)) return std::string(path.substr(start.size()));
  }
  return {};
}

void remark_on_envelope(const Draft& draft, Settings& settings) {
  if (draft.format != "event") return;
  settings.remark(Fate::differs, "pipeline",
                  "rules trim documents and update descriptions alike, but events keep all their "
                  "own fields, such as ns, documentKey and clusterTime");
}

Obstacle remove(const Paths& paths, Draft& draft, Settings& settings) {
  bool touches_envelope = false;
  for (const std::string& path : paths) {
    const std::string field = field_of(path);
    if (path == "fullDocument") return needs_document;
    if (is_within(field, "_id") || is_within(path, "documentKey")) {
      return "it takes out a document's key, which always leaves";
    }
    if (path == "fullDocumentBeforeChange") {
      draft.images = {};
    } else if (field.empty()) {
      touches_envelope = true;
    } else if (!std::ranges::contains(draft.exclude, field)) {
      draft.exclude.push_back(field);
    }
  }
  if (touches_envelope) remark_on_envelope(draft, settings);
  return std::nullopt;
}

Obstacle keep(const Paths& paths, Draft& draft, Settings& settings) {
  if (!std::ranges::contains(paths, "fullDocumentBeforeChange") && !draft.images.empty()) {
    draft.images = {};
    settings.remark(Fate::differs, "pipeline", "it does not keep pre-images whole, so none leave");
  }
  remark_on_envelope(draft, settings);
  if (std::ranges::contains(paths, "fullDocument")) return std::nullopt;
  Paths fields;
  for (const std::string& path : paths) {
    if (!path.starts_with("fullDocument.")) continue;
    const std::string field = field_of(path);
    for (const std::string& earlier : draft.include.value_or(Paths{field})) {
      if (field_path::overlap(field, earlier)) fields.push_back(std::max(field, earlier));
    }
  }
  if (fields.empty()) return needs_document;
  if (!std::ranges::contains(fields, "_id")) {
    settings.remark(Fate::differs, "pipeline", "a document keeps its _id");
  }
  draft.include = std::move(fields);
  return std::nullopt;
}

}  // namespace

bool EventShape::has_all_of(std::string_view path) const {
  const auto holds = [&](std::string_view outer) { return is_within(path, outer); };
  return std::ranges::all_of(kept,
                             [&](const Paths& of) { return std::ranges::any_of(of, holds); }) &&
         std::ranges::none_of(
             removed, [&](std::string_view other) { return field_path::overlap(path, other); });
}

Obstacle translate_projection(const Node& stage, EventShape& shape, Draft& draft,
                              Settings& settings) {
  Paths kept;
  Paths removed;
  if (stage.key == "$unset") {
    for (const Node& path : stage.is_list() ? stage.children : std::vector{stage}) {
      if (!path.quoted) return "$unset takes paths";
      removed.push_back(path.text);
    }
  } else if (!stage.is_map() || !collect_flags(stage, "", kept, removed)) {
    return "it computes a field";
  }
  std::ranges::copy(removed, std::back_inserter(shape.removed));
  if (const Obstacle obstacle = remove(removed, draft, settings)) return obstacle;
  // {_id: 1} may stand beside exclusions.
  if (kept.empty() || (kept == Paths{"_id"} && !removed.empty())) return std::nullopt;
  shape.kept.push_back(kept);
  return keep(kept, draft, settings);
}

void translate_pipeline(const Node& stages, EventShape shape, Draft& draft, Settings& settings) {
  for (std::size_t at = 0; at < stages.children.size(); ++at) {
    const Node& stage = stages.children[at];
    if (!stage.is_map() || stage.children.size() != 1) {
      settings.refuse("pipeline", "has a stage that is not an object with one key");
      return;
    }
    const Node& body = stage.children.front();
    Obstacle obstacle = "only $match, $project and $unset have equivalents";
    if (body.key == "$match" && body.is_map()) {
      obstacle = translate_match(body, shape, draft, settings);
    } else if (body.key == "$project" || body.key == "$unset") {
      obstacle = translate_projection(body, shape, draft, settings);
    }
    if (obstacle) {
      settings.remark(Fate::untranslated, "pipeline",
                      fmt::format("stage {} ({}): {}", at + 1, shown_key(body.key), *obstacle));
    }
  }
  if (!draft.where.empty() && !draft.images.empty()) {
    draft.images = {};
    settings.remark(Fate::other_bytes, "change.stream.full.document.before.change",
                    "pre-images cannot stand beside \"where\"");
  }
}

}  // namespace leafcutter::importing
