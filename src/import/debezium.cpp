#include <algorithm>

#include "config/spelling.h"
#include "import/connectors.h"

namespace leafcutter::importing {
namespace {

void translate_list(Settings& settings, const std::string& key, NamePart part, bool is_regex,
                    Draft& draft) {
  const std::vector<std::string> items = settings.list(key);
  if (items.empty()) return;
  std::optional<Patterns> listed = Patterns{};
  for (const std::string& item : items) {
    const auto some = is_regex ? patterns_of_regex(item, part, true) : patterns_of_name(item, part);
    if (!some) listed.reset();
    if (some && listed) std::ranges::copy(*some, std::back_inserter(*listed));
  }
  if (const auto both = listed ? intersect(draft.collections, *listed) : std::nullopt) {
    draft.collections = *both;
  } else {
    settings.remark(Fate::untranslated, key, "list the collections that it matches");
  }
}

Namespace lowered(const Namespace& name) {
  return {ascii_lower(name.database), ascii_lower(name.collection)};
}

/// Each item is database.collection.path, with `*` in the first two.
void translate_excluded_fields(Settings& settings, Draft& draft) {
  const std::string key = "field.exclude.list";
  for (const std::string& item : settings.list(key)) {
    const Namespace outer = Namespace::parse(item);
    const auto [collection, path] = Namespace::parse(outer.collection);
    if (path.empty()) settings.refuse(key, "has an item that is not database.collection.field");
    const Namespace named{outer.database, collection};
    // Debezium ignores case here.
    const bool depends_on_case = std::ranges::any_of(draft.collections, [&](const Namespace& each) {
      return overlap(each, named) != overlap(lowered(each), lowered(named));
    });
    const auto patterns = intersect(draft.collections, {named});
    if (!patterns || depends_on_case) {
      settings.remark(Fate::untranslated, key, "name its fields under exclude");
      continue;
    }
    for (const Namespace& pattern : *patterns) draft.own_exclude[pattern].push_back(path);
  }
}

void translate_capture(Settings& settings, Draft& draft) {
  const std::string_view mode =
      settings.choice("capture.mode", {"change_streams_update_full", "change_streams",
                                       "change_streams_with_pre_image",
                                       "change_streams_update_full_with_pre_image"});
  if (mode.ends_with("pre_image")) draft.images = "true";
  if (!mode.contains("update_full")) {
    settings.remark(Fate::differs, "capture.mode", "an update always carries the WHOLE document");
  }
  const std::string_view snapshot =
      settings.choice("snapshot.mode", {"initial", "when_needed", "no_data", "never", "always",
                                        "initial_only", "configuration_based", "custom"});
  draft.start = snapshot == "no_data" || snapshot == "never" ? "now" : "copy";
  if (snapshot == "always") {
    settings.remark(Fate::differs, "snapshot.mode", "only the first run copies; see resync");
  } else if (snapshot == "initial_only" || snapshot == "configuration_based" ||
             snapshot == "custom") {
    settings.remark(Fate::untranslated, "snapshot.mode", "changes always follow a copy");
  }
  const std::vector<std::string> skipped = settings.list("skipped.operations");
  std::erase_if(draft.operations, [&](std::string_view operation) {
    const char* letter = operation == "insert" ? "c" : "u";
    return std::ranges::contains(skipped, operation == "delete" ? "d" : letter);
  });
}

void translate_converters(Settings& settings) {
  for (const std::string key : {"key.converter", "value.converter"}) {
    const std::string converter = settings.text(key);
    if (converter.empty()) {
      settings.remark(Fate::differs, key,
                      "it was not set; the worker's must be JsonConverter without schemas");
    } else if (converter != "org.apache.kafka.connect.json.JsonConverter" ||
               settings.flag(key + ".schemas.enable", true)) {
      remark_on_converter(settings, key, converter, "JsonConverter without schemas");
    }
  }
}

void dismiss_the_rest(Settings& settings) {
  settings.dismiss(
      {"database.exclude.list", "collection.exclude.list", "database.whitelist",
       "database.blacklist", "collection.whitelist", "collection.blacklist", "field.blacklist",
       "capture.target", "cursor.pipeline", "snapshot.include.collection.list",
       "snapshot.collection.filter.overrides*", "post.processors", "topic.naming.strategy"},
      Fate::untranslated, "write it as collections, rules and a target");
  settings.dismiss({"field.renames"}, Fate::other_bytes, "see the rule rename");
  if (settings.choice("json.serialization.mode", {"legacy", "strict", "extended", "relaxed"}) !=
      "legacy") {
    settings.remark(Fate::other_bytes, "json.serialization.mode", "only legacy is written");
  }
  if (settings.flag("provide.transaction.metadata", false)) {
    settings.remark(Fate::other_bytes, "provide.transaction.metadata", "transaction is null");
  }
  settings.take("mongodb.connection.string");
  settings.dismiss({"mongodb.*"}, Fate::dropped, "give logins and options in MONGODB_URI");
  settings.dismiss({"signal.*", "incremental.snapshot.*", "notification.*"}, Fate::dropped,
                   "resync copies again");
  settings.dismiss({"snapshot.*", "heartbeat.*", "topic.heartbeat.*", "cursor.*", "max.queue.*",
                    "poll.interval.ms", "query.fetch.size", "capture.*", "connect.*", "schema.*",
                    "extended.headers.*"},
                   Fate::dropped, "not needed");
}

}  // namespace

void translate_debezium(Settings& settings, Draft& draft) {
  draft.format = "debezium";
  draft.sends_drops = false;
  draft.tombstones = settings.flag("tombstones.on.delete", true);
  const bool is_regex = settings.choice("filters.match.mode", {"regex", "literal"}) == "regex";
  translate_list(settings, "database.include.list", NamePart::database, is_regex, draft);
  translate_list(settings, "collection.include.list", NamePart::whole, is_regex, draft);
  translate_excluded_fields(settings, draft);
  translate_capture(settings, draft);
  translate_converters(settings);
  if (!translate_transforms(settings).empty()) {
    settings.remark(Fate::other_bytes, "transforms", "the key stays an object with id");
  }

  const std::string prefix = topic_part(settings, "topic.prefix");
  if (prefix.empty()) settings.refuse("topic.prefix", "is missing");
  std::string delimiter = topic_part(settings, "topic.delimiter");
  if (delimiter.empty()) delimiter = ".";
  draft.topics = {{prefix + delimiter + "{db}" + delimiter + "{collection}"}};

  draft.documents_per_batch = settings.number("max.batch.size");
  dismiss_the_rest(settings);
}

}  // namespace leafcutter::importing
