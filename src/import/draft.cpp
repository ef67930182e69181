#include "import/draft.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/emitter.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <set>

namespace leafcutter::importing {
namespace {

constexpr std::size_t every_operation = 4;

/// In the order of Fate.
constexpr std::array headings{
    "NOT TRANSLATED. These hold data back, and without them more would leave:",
    "OTHER BYTES. Consumers would see messages change, so \"adopt\" is left out:",
    "Not quite the same:", "No equivalent, and no effect on the messages:",
    "Stray keys, which are not settings that this version knows:"};

std::string flow(const Node& node) {
  if (node.is_null()) return "null";
  if (node.is_scalar()) return node.quoted ? yaml_text(node.text) : node.text;
  std::vector<std::string> items;
  items.reserve(node.children.size());
  for (const Node& child : node.children) {
    items.push_back((node.is_map() ? yaml_text(child.key) + ": " : "") + flow(child));
  }
  return fmt::format(fmt::runtime(node.is_map() ? "{{{}}}" : "[{}]"), fmt::join(items, ", "));
}

std::string flow(const std::vector<std::string>& texts) {
  return fmt::format("[{}]", fmt::join(std::views::transform(texts, yaml_text), ", "));
}

std::string query_of(const std::vector<Node>& terms) {
  std::set<std::string_view> names;
  std::vector<Node> each;
  for (const Node& term : terms) {
    names.insert(term.key);
    each.push_back(map_node("", {term}));
  }
  const bool repeats_a_name = names.size() < terms.size();
  return flow(map_node("", repeats_a_name ? std::vector{list_node("$and", each)} : terms));
}

/// Leaves out an entry without a value.
std::string lines(const Entries& entries, std::size_t depth) {
  std::string out;
  for (const auto& [key, value] : entries) {
    if (value.empty()) continue;
    out.append(2 * depth, ' ').append(key).append(value.starts_with('\n') ? ":" : ": ");
    out.append(value).append(value.ends_with('\n') ? "" : "\n");
  }
  return out;
}

std::string block(const Entries& entries, std::size_t depth) {
  const std::string body = lines(entries, depth);
  return body.empty() ? body : '\n' + body;
}

std::string when(bool condition, std::string value) { return condition ? std::move(value) : ""; }

std::string count(std::optional<std::int64_t> wanted) {
  constexpr std::int64_t largest_batch = 1'000'000;
  return wanted && *wanted > 0 ? std::to_string(std::min(*wanted, largest_batch)) : "";
}

std::string comments(const Settings& settings) {
  std::string out =
      "# Imported from a Kafka Connect configuration; see docs/moving-from-connectors.md.\n"
      "# No address, login or secret was copied: set the variables that this file names.\n";
  for (std::size_t fate = 0; fate < headings.size(); ++fate) {
    if (!settings.has_remark(static_cast<Fate>(fate))) continue;
    out += fmt::format("#\n# {}\n", headings.at(fate));
    for (const Remark& remark : settings.remarks()) {
      if (remark.fate != static_cast<Fate>(fate)) continue;
      out += fmt::format("#   {}{}\n", shown_key(remark.key),
                         when(!remark.text.empty(), ": " + remark.text));
    }
  }
  return out;
}

Entries collections_of(const Draft& draft) {
  Entries entries;
  const auto add = [&](const Namespace& pattern, Entries rules, std::vector<std::string> exclude) {
    if (const auto own = draft.own_exclude.find(pattern); own != draft.own_exclude.end()) {
      std::ranges::copy(own->second, std::back_inserter(exclude));
    }
    rules.emplace_back("exclude", when(!exclude.empty(), flow(exclude)));
    const std::string body = block(rules, 2);
    entries.emplace_back(yaml_text(pattern.text()), body.empty() ? "{}" : body);
  };
  const Entries rules{{"where", when(!draft.where.empty(), query_of(draft.where))},
                      {"include", draft.include ? flow(*draft.include) : ""}};
  for (const Namespace& pattern : draft.collections) add(pattern, rules, draft.exclude);
  for (const Namespace& pattern : std::views::keys(draft.own_exclude)) {
    if (!std::ranges::contains(draft.collections, pattern)) add(pattern, {}, {});
  }
  return entries;
}

Entries sink_of(const Draft& draft, const Topics& topics, const Settings& settings) {
  std::vector<std::string> names;
  std::ranges::transform(topics.collections, std::back_inserter(names), &Namespace::text);
  Entries new_topics = draft.new_topics;
  new_topics.emplace_back("config", block(draft.new_topic_config, 4));
  return {
      {"type", "kafka"},
      {"brokers", "${KAFKA_BROKERS}"},
      {"collections", when(draft.topics.size() > 1, flow(names))},
      {"target", yaml_text(topics.target)},
      {"adopt", when(!settings.has_remark(Fate::other_bytes),
                     "true  # Go on in the topics that the connector has written.")},
      {"format", std::string(draft.format)},
      {"json", std::string(draft.json)},
      {"key", when(draft.has_bare_key, "id")},
      {"tombstones", draft.tombstones ? "true" : "false"},
      {"images", std::string(draft.images)},
      {"operations", when(draft.operations.size() < every_operation,
                          fmt::format("[{}]", fmt::join(draft.operations, ", ")))},
      {"deletes", when(!draft.sends_deletes, "ignore")},
      {"on_drop", when(!draft.sends_drops, "keep  # The connector sent nothing for a drop.")},
      {"on_reject", std::string(draft.on_reject)},
      {"batch", block({{"documents", count(draft.documents_per_batch)}}, 3)},
      {"properties", block(draft.properties, 3)},
      {"new_topics", block(new_topics, 3)},
  };
}

}  // namespace

std::string yaml_text(std::string_view text) {
  std::string escaped(text);
  for (std::size_t at = 0; (at = escaped.find("${", at)) != std::string::npos; at += 3) {
    escaped.insert(at, 1, '$');
  }
  YAML::Emitter emitter;
  emitter << YAML::DoubleQuoted << escaped;
  return emitter.c_str();
}

std::string render(const Draft& draft, const Settings& settings) {
  const bool is_word = draft.start == "now" || draft.copies();
  const Entries source{
      {"uri", "${MONGODB_URI}"},
      {"start", (is_word ? draft.start : yaml_text(draft.start)) +
                    "  # To go on where the connector has stopped, put its resume token here."},
      {"batch", count(draft.events_per_read)},
      {"match", when(!draft.match.empty(), query_of(draft.match))}};
  Entries sinks;
  for (const Topics& topics : draft.topics) {
    sinks.emplace_back("kafka" + when(!sinks.empty(), std::to_string(sinks.size() + 1)),
                       block(sink_of(draft, topics, settings), 2));
  }
  std::string out = comments(settings);
  for (const auto& section : Entries{{"name", when(!draft.name.empty(), yaml_text(draft.name))},
                                     {"source", block(source, 1)},
                                     {"collections", block(collections_of(draft), 1)},
                                     {"sinks", block(sinks, 1)}}) {
    out += block({section}, 0);
  }
  return out;
}

std::string render_stop(const Settings& settings) {
  if (!settings.has_remark(Fate::untranslated)) return {};
  return "\n# No command takes this file while the next line is there. Remove it once the rules\n"
         "# above hold back all that the connector did.\n"
         "untranslated: see the top of this file\n";
}

}  // namespace leafcutter::importing
