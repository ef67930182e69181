#include "rules/guards.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "config/field_path.h"
#include "config/pipeline.h"
#include "config/spelling.h"
#include "config/target.h"

namespace leafcutter {
namespace {

using Entries = std::vector<const CollectionRules*>;

constexpr std::string_view waiver = "add optional: true if it does not exist yet";

/// The entries that apply to the collection for at least one sink.
Entries entries_for(const Config& config, const Namespace& name) {
  Entries entries;
  const auto add_matching = [&](const std::vector<CollectionRules>& candidates) {
    for (const CollectionRules& entry : candidates) {
      if (entry.pattern.matches(name)) entries.push_back(&entry);
    }
  };
  add_matching(config.collections);
  for (const SinkConfig& sink : config.sinks) {
    if (is_routed(config, sink, name)) add_matching(sink.collections);
  }
  return entries;
}

bool is_guarded(const CollectionRules* entry) {
  return !entry->optional && !(entry->exclude.empty() && entry->hash.empty());
}

/// A field that a pipeline makes is in no sampled document.
bool is_computed(const Entries& entries, std::string_view path) {
  for (const CollectionRules* entry : entries) {
    for (const Stage& stage : entry->pipeline) {
      for (const std::string& computed : config::effects_of(stage).computed) {
        if (field_path::overlap(path, computed)) return true;
      }
    }
  }
  return false;
}

/// Looks for one path in documents, visiting only the fields along it and along its near misses.
class PathSearch {
 public:
  PathSearch(const CollectionRules& entry, std::string_view path)
      : entry_(entry), wanted_(field_path::segments(path)) {}

  /// Nothing if some document has the path itself.
  std::optional<std::string> near_miss_in(std::span<const bson::Document> sample) {
    for (const bson::Document document : sample) {
      visit(document.as_value(), {});
      if (found_) return std::nullopt;
    }
    return near_miss_;
  }

 private:
  /// The names that stood for the wanted segments so far.
  using Trail = std::vector<std::string_view>;

  void visit(bson::Value container, const Trail& trail) {
    for (const bson::Element& element : container.as_document()) {
      if (trail.empty() && element.name == "_id") continue;
      Trail longer = trail;
      if (!follow(element.name, longer)) continue;
      if (longer.size() == wanted_.size()) {
        arrive(longer);
      } else {
        visit(element.value, longer);
      }
    }
  }

  bool follow(std::string_view name, Trail& trail) const {
    for (const std::string_view segment : field_path::segments(name)) {
      if (trail.size() == wanted_.size()) break;
      const std::string_view wanted = wanted_[trail.size()];
      const bool is_position = field_path::is_position(segment);
      if (segment == wanted || (!is_position && is_near_miss(segment, wanted))) {
        trail.push_back(segment);
      } else if (!is_position || trail.empty()) {
        return false;
      }
    }
    return true;
  }

  void arrive(const Trail& trail) {
    found_ |= trail == wanted_;
    if (found_ || near_miss_) return;
    std::string path = fmt::format("{}", fmt::join(trail, "."));
    // With both `phone1` and `phone2` restricted, neither is a slip for the other.
    const auto covers = [&](const RulePath& rule) { return field_path::covers(rule.path, path); };
    if (std::ranges::none_of(entry_.exclude, covers) && std::ranges::none_of(entry_.hash, covers)) {
      near_miss_ = std::move(path);
    }
  }

  const CollectionRules& entry_;
  Trail wanted_;
  bool found_ = false;
  std::optional<std::string> near_miss_;
};

Result<> check_pattern(const CollectionRules& entry, std::span<const Namespace> existing) {
  const auto matches = [&](const Namespace& name) { return entry.pattern.matches(name); };
  if (entry.optional || !entry.restricts() || std::ranges::any_of(existing, matches)) return {};
  std::vector<std::string> names;
  for (const Namespace& name : existing) names.push_back(name.text());
  const std::string pattern = entry.pattern.parts.text();
  const auto meant = nearest(pattern, std::vector<std::string_view>(names.begin(), names.end()));
  return entry.location.refuse(
      fmt::format("{} matches no collection, so its rules restrict nothing", quote_name(pattern)),
      meant ? fmt::format("did you mean {}? If not, {}", quote_name(*meant), waiver)
            : fmt::format("correct the name, or {}", waiver));
}

}  // namespace

Result<> check_patterns(const Config& config, std::span<const Namespace> existing) {
  for (const CollectionRules& entry : config.collections) LC_TRY(check_pattern(entry, existing));
  for (const SinkConfig& sink : config.sinks) {
    for (const CollectionRules& entry : sink.collections) LC_TRY(check_pattern(entry, existing));
  }
  return {};
}

bool needs_sample(const Config& config, const Namespace& name) {
  return std::ranges::any_of(entries_for(config, name), is_guarded);
}

Result<> check_paths(const Config& config, const Namespace& name,
                     std::span<const bson::Document> sample) {
  const Entries entries = entries_for(config, name);
  for (const CollectionRules* entry : entries) {
    if (!is_guarded(entry)) continue;
    for (const auto* rules : {&entry->exclude, &entry->hash}) {
      for (const RulePath& rule : *rules) {
        const auto near_miss = PathSearch(*entry, rule.path).near_miss_in(sample);
        if (!near_miss || is_computed(entries, rule.path)) continue;
        return rule.location.refuse(
            fmt::format("no sampled document of {} has {}, but some have {}",
                        quote_name(name.text()), quote_name(rule.path), quote_name(*near_miss)),
            fmt::format("correct the path, or {}", waiver));
      }
    }
  }
  return {};
}

}  // namespace leafcutter
