#include <algorithm>

#include "config/field_path.h"
#include "import/pipeline.h"
#include "import/query.h"

namespace leafcutter::importing {
namespace {

using field_path::is_within;

template <class Test>
bool reads_only(const Node& term, Test test) {
  return std::ranges::all_of(paths_of(term), test);
}

bool is_in_document(std::string_view path) { return path.starts_with("fullDocument."); }

void take_operations(const Node& term, Draft& draft) {
  std::erase_if(draft.operations, [&](auto operation) { return !passes_every(term, operation); });
  draft.sends_drops &= passes_every(term, "drop") && passes_every(term, "rename");
}

Obstacle take_collections(const Node& term, Draft& draft) {
  const auto both = collections_of(term).and_then(
      [&](const Patterns& named) { return intersect(draft.collections, named); });
  // As source.match it would not keep the other collections out of a copy or a resync.
  if (!both) return "list the collections that its condition on ns lets pass";
  draft.collections = *both;
  return std::nullopt;
}

/// Takes the branch {operationType: delete} out of an `$or`, and says whether it was there.
bool take_delete_branch(Node& term) {
  const auto passes_only_deletes = [](const Node& branch) {
    if (branch.children.size() != 1) return false;
    return std::ranges::all_of(Draft{}.operations, [&](std::string_view operation) {
      return passes_operation(branch.children.front(), operation) == (operation == "delete");
    });
  };
  return term.key == "$or" && term.children.size() > 1 &&
         std::erase_if(term.children, passes_only_deletes) > 0;
}

/// `where` judges every change on its document, but the connector's term judged events, of which a
/// delete has no document, and an update only with a lookup.
void take_where(const Node& term, bool names_deletes, const EventShape& shape, Draft& draft,
                Settings& settings) {
  const bool passes_bare_events = passes_without_fields(term);
  draft.sends_deletes &= names_deletes || passes_bare_events;
  if (!shape.updates_have_documents && !passes_bare_events) std::erase(draft.operations, "update");
  if (draft.where.empty()) {
    settings.remark(Fate::differs, "pipeline",
                    "under \"where\" an update has no updateDescription, and one that leaves the "
                    "filter is a delete, unless deletes are ignored");
  }
  draft.where.push_back(without_first_part(term));
}

Obstacle take_match(const Node& term, Draft& draft, Settings& settings) {
  if (draft.copies() && !passes_every(term, "insert")) {
    return "the connector applied it to the copy too, which source.match does not filter";
  }
  if (draft.match.empty()) {
    settings.remark(Fate::differs, "pipeline",
                    "source.match does not filter the copy that follows a loss of history");
  }
  draft.match.push_back(term);
  return std::nullopt;
}

Obstacle take_term(const Node& term, const EventShape& shape, Draft& draft, Settings& settings) {
  if (!reads_only(term, [&](auto& path) { return shape.has_all_of(path); })) {
    return "it reads what an earlier stage has taken out";
  }
  if (passes_operation(term, "insert").has_value()) {
    take_operations(term, draft);
    return std::nullopt;
  }
  if (reads_only(term, [](auto& path) { return is_within(path, "ns"); })) {
    return take_collections(term, draft);
  }
  if (reads_only(term, [](auto& path) {
        return path == "operationType" || is_within(path, "updateDescription");
      })) {
    return take_match(term, draft, settings);
  }
  Node rest = term;
  const bool names_deletes = take_delete_branch(rest);
  if (!reads_only(rest, is_in_document)) {
    return "each of its conditions must be on ns alone, on fields of fullDocument alone, or on "
           "operationType and updateDescription";
  }
  take_where(rest, names_deletes, shape, draft, settings);
  return std::nullopt;
}

}  // namespace

Obstacle translate_match(const Node& query, const EventShape& shape, Draft& draft,
                         Settings& settings) {
  Obstacle first;
  for (const Node& term : terms_of(query)) {
    const Obstacle obstacle = take_term(term, shape, draft, settings);
    if (!first) first = obstacle;
  }
  return first;
}

}  // namespace leafcutter::importing
