#include <algorithm>
#include <cctype>

#include "import/connectors.h"

namespace leafcutter::importing {
namespace {

constexpr const char* map_key = "topic.namespace.map";

bool fits_in_topic(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) || c == '.' || c == '_' || c == '-'; });
}

/// The value of a regular expression in the map, with our placeholders for its own.
std::string with_placeholders(std::string name, const std::string& separator) {
  const std::string collection = "{collection}";
  const Entries meanings{{"{sep}", separator},
                         {"{coll}", collection},
                         {"{sep_coll}", separator + collection},
                         {"{coll_sep}", collection + separator},
                         {"{sep_coll_sep}", separator + collection + separator}};
  for (const auto& [theirs, ours] : meanings) {
    while (name.contains(theirs)) name.replace(name.find(theirs), theirs.size(), ours);
  }
  return name;
}

struct Rule {
  std::optional<Patterns> collections;  ///< Nothing: unknown.
  std::string name;
};

/// In the order in which the connector tries them. The last takes every collection.
std::vector<Rule> rules_of(const Node& map, const std::string& separator) {
  std::vector<Rule> collections;
  std::vector<Rule> databases;
  std::vector<Rule> regexes;
  std::string otherwise = "{db}" + separator + "{collection}";
  for (const Node& entry : map.children) {
    const std::string_view key = entry.key;
    if (entry.text.empty()) continue;
    if (key == "*") {
      otherwise = entry.text;
    } else if (key.starts_with('/')) {
      regexes.push_back({patterns_of_regex(key.substr(1), NamePart::whole, true),
                         with_placeholders(entry.text, separator)});
    } else if (key.contains('.')) {
      collections.push_back({patterns_of_name(key, NamePart::whole), entry.text});
    } else {
      databases.push_back(
          {patterns_of_name(key, NamePart::database), entry.text + separator + "{collection}"});
    }
  }
  std::ranges::move(databases, std::back_inserter(collections));
  std::ranges::move(regexes, std::back_inserter(collections));
  collections.push_back({Patterns{{"*", "*"}}, otherwise});
  return collections;
}

/// Nothing unless one rule names the topics of all that the pattern matches.
std::optional<std::string> name_for(const Namespace& pattern, const std::vector<Rule>& rules) {
  for (const Rule& rule : rules) {
    if (!rule.collections) break;
    const auto any = [&](auto relation) {
      return std::ranges::any_of(*rule.collections,
                                 [&](const Namespace& own) { return relation(own, pattern); });
    };
    if (any(covers)) return rule.name;
    if (any(overlap)) break;
  }
  return std::nullopt;
}

/// Whether each of the collections gets a topic to itself.
bool keeps_apart(const Topics& topics) {
  const auto varies = [&](std::string Namespace::* part) {
    return std::ranges::any_of(topics.collections, [&](const Namespace& pattern) {
      return (pattern.*part).contains('*') || pattern.*part != topics.collections.front().*part;
    });
  };
  return (topics.target.contains("{db}") || !varies(&Namespace::database)) &&
         (topics.target.contains("{collection}") || !varies(&Namespace::collection));
}

}  // namespace

std::string topic_part(Settings& settings, const std::string& key) {
  std::string part = settings.text(key);
  if (fits_in_topic(part)) return part;
  settings.refuse(key, "cannot be part of a topic's name", "use letters, digits and . _ -");
  return {};
}

void translate_topic_names(Settings& settings, Draft& draft) {
  const std::string separator = settings.given("topic.separator").value_or(".");
  if (!fits_in_topic(separator)) {
    settings.refuse("topic.separator", "cannot be part of a topic's name", "use . _ or -");
    return;
  }
  std::string prefix = topic_part(settings, "topic.prefix");
  std::string suffix = topic_part(settings, "topic.suffix");
  if (!prefix.empty()) prefix += separator;
  if (!suffix.empty()) suffix.insert(0, separator);

  const Node map = settings.json(map_key, Node::Kind::map);
  for (const Node& entry : map.children) {
    if (entry.quoted && (entry.key.starts_with('/') || fits_in_topic(entry.text))) continue;
    settings.refuse(map_key, "has a value that is not the name of a topic");
  }
  const std::vector<Rule> rules = rules_of(map, separator);
  bool is_expressible = true;
  for (const Namespace& pattern : draft.collections) {
    const std::optional<std::string> name = name_for(pattern, rules);
    is_expressible &= name.has_value();
    const std::string target = name.value_or("").insert(0, prefix).append(suffix);
    auto topics = std::ranges::find(draft.topics, target, &Topics::target);
    if (topics == draft.topics.end()) topics = draft.topics.insert(topics, {target});
    topics->collections.push_back(pattern);
  }
  if (is_expressible && std::ranges::all_of(draft.topics, keeps_apart)) return;
  // Other topics may have other readers.
  settings.remark(Fate::untranslated, map_key,
                  is_expressible ? "a topic holds one collection here, and the map joins several"
                                 : "list the collections by name, in a sink for each target");
  draft.topics = {{prefix + rules_of({}, separator).back().name + suffix}};
}

}  // namespace leafcutter::importing
