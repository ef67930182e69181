#include <fmt/chrono.h>

#include <algorithm>
#include <charconv>

#include "config/iso_time.h"
#include "import/connectors.h"
#include "import/pipeline.h"

namespace leafcutter::importing {
namespace {

void translate_scope(Settings& settings, Draft& draft) {
  const std::string database = settings.text("database");
  const std::string collection = settings.text("collection");
  if (database.empty()) {
    if (!collection.empty()) {
      settings.refuse("collection", "has no effect without database, so the connector read all",
                      "add the database, or remove the collection");
    }
    return;
  }
  draft.collections = {{database, collection.empty() ? "*" : collection}};
  if (database.contains('*') || collection.contains('*')) {
    settings.remark(Fate::untranslated, collection.contains('*') ? "collection" : "database",
                    "its * was part of a name, but here it matches any run of characters");
  }
  if (database.contains('.')) settings.refuse("database", "cannot hold a dot");
}

/// Seconds since 1970, ISO 8601, or a timestamp in Extended JSON.
std::optional<std::string> iso_time_of(std::string given) {
  if (config::parse_iso_time(given)) return given;
  const Node parsed = parse_loose_json(given).value_or(Node{});
  if (const Node* stamp = parsed.find("$timestamp");
      stamp != nullptr && stamp->find("t") != nullptr) {
    given = stamp->find("t")->text;
  }
  std::uint32_t seconds = 0;
  const auto [end, error] = std::from_chars(given.data(), given.data() + given.size(), seconds);
  if (error != std::errc() || end != given.data() + given.size()) return std::nullopt;
  return fmt::format("{:%FT%TZ}", std::chrono::sys_seconds(std::chrono::seconds(seconds)));
}

void translate_start(Settings& settings, Draft& draft) {
  const std::string_view mode =
      settings.choice("startup.mode", {"", "latest", "timestamp", "copy_existing"});
  const bool copied_the_old_way = settings.flag("copy.existing", false);
  if (mode == "copy_existing" || (mode.empty() && copied_the_old_way)) draft.start = "copy";
  const std::string time_key = "startup.mode.timestamp.start.at.operation.time";
  if (mode != "timestamp" || !settings.has(time_key)) return;
  if (const std::optional<std::string> time = iso_time_of(settings.text(time_key))) {
    draft.start = *time;
  } else {
    settings.refuse(time_key, "is not a time");
  }
}

/// After the pipeline, which may have narrowed the collections.
void translate_copy_filters(Settings& settings, const Draft& draft) {
  if (!draft.copies()) return;
  for (const std::string start : {"startup.mode.copy.existing.", "copy.existing."}) {
    if (!settings.json(start + "pipeline", Node::Kind::list).children.empty()) {
      settings.remark(Fate::untranslated, start + "pipeline",
                      "a copy has the same rules as the changes: use where, or start: now");
    }
    const std::string regex = settings.text(start + "namespace.regex");
    const Patterns copied = patterns_of_regex(regex, NamePart::whole, false).value_or(Patterns{});
    const auto is_copied = [&](const Namespace& pattern) {
      return std::ranges::any_of(copied, [&](const auto& outer) { return covers(outer, pattern); });
    };
    if (!std::ranges::all_of(draft.collections, is_copied)) {
      settings.remark(Fate::untranslated, start + "namespace.regex",
                      "every collection that is followed is copied: list fewer, or use start: now");
    }
  }
}

void translate_json_form(Settings& settings, Draft& draft) {
  const std::string package = "com.mongodb.kafka.connect.source.json.formatter.";
  const std::string formatter = settings.text("output.json.formatter");
  draft.json = "legacy";
  if (formatter == package + "ExtendedJson") {
    draft.json = "canonical";
  } else if (formatter == package + "SimplifiedJson") {
    draft.json = "simplified";
  } else if (!formatter.empty() && formatter != package + "DefaultJson") {
    settings.remark(Fate::untranslated, "output.json.formatter", "its code may have hidden data");
  }
}

EventShape translate_value(Settings& settings, Draft& draft) {
  if (settings.choice("output.format.value", {"json", "bson", "schema"}) != "json") {
    settings.remark(Fate::other_bytes, "output.format.value", "values are JSON text");
    settings.dismiss({"output.schema.value"}, Fate::untranslated,
                     "only its fields left: list them under include");
  }
  const std::string after_key = "change.stream.full.document";
  const std::string_view after =
      settings.choice(after_key, {"default", "updateLookup", "whenAvailable", "required"});
  const std::string_view before = settings.choice(after_key + ".before.change",
                                                  {"off", "default", "whenAvailable", "required"});
  const bool wants_tombstones =
      settings.flag("publish.full.document.only.tombstone.on.delete", false);
  if (settings.flag("publish.full.document.only", false)) {
    draft.format = "document";
    draft.tombstones = draft.sends_deletes = wants_tombstones;
    // Or each document would get a tombstone, which the connector never sent.
    draft.sends_drops = false;
    return {.updates_have_documents = true};
  }
  if (before == "whenAvailable" || before == "required") {
    draft.images = before == "required" || after == "required" ? "required" : "true";
  } else if (after == "whenAvailable" || after == "required") {
    settings.remark(Fate::differs, after_key,
                    "documents are looked up; images makes them exact, but adds pre-images");
  }
  if (after == "default") {
    settings.remark(Fate::differs, after_key,
                    "it was not set, but here an update always carries the WHOLE document");
  }
  return {.updates_have_documents = after != "default"};
}

/// Whether the schema and the fields that are extracted from it leave `documentKey._id` as text.
bool gives_bare_id(const Node& schema, const std::vector<std::string>& extracted) {
  const Node* type = &schema;
  std::string path;
  for (const std::string& name : extracted) {
    const Node* fields = type->find("fields");
    if (fields == nullptr) return false;
    const auto field = std::ranges::find_if(fields->children, [&](const Node& each) {
      return each.find("name") != nullptr && each.find("name")->text == name;
    });
    if (field == fields->children.end() || field->find("type") == nullptr) return false;
    type = field->find("type");
    if (type->is_list() && type->children.size() == 2) {
      type = &type->children[type->children.front().text == "null" ? 1 : 0];
    }
    path.append(path.empty() ? "" : ".").append(name);
  }
  return path == "documentKey._id" && type->text == "string";
}

void translate_key(Settings& settings, Draft& draft) {
  const std::vector<std::string> extracted = translate_transforms(settings);
  const std::string_view format = settings.choice("output.format.key", {"json", "bson", "schema"});
  const bool is_document_key = settings.flag("change.stream.document.key.as.key", true);
  if (format == "schema") {
    draft.has_bare_key =
        gives_bare_id(settings.json("output.schema.key", Node::Kind::map), extracted);
    draft.sends_drops &= !draft.has_bare_key;
    if (draft.has_bare_key) return;
    settings.remark(Fate::other_bytes, "output.schema.key",
                    "only documentKey._id as a string, with ExtractField$Key, has an equivalent");
  } else if (format == "bson") {
    settings.remark(Fate::other_bytes, "output.format.key", "keys are JSON text");
  } else if (!is_document_key) {
    settings.remark(Fate::other_bytes, "change.stream.document.key.as.key",
                    "the key is the document's, not the resume token");
  } else if (!extracted.empty()) {
    settings.remark(Fate::other_bytes, "transforms", "ExtractField$Key needs a key schema");
  }
}

void translate_converters(Settings& settings) {
  for (const std::string key : {"key.converter", "value.converter"}) {
    const std::string converter = settings.text(key);
    if (converter.empty()) {
      settings.remark(Fate::differs, key, "it was not set; the worker's must be StringConverter");
    } else if (converter != "StringConverter" &&
               converter != "org.apache.kafka.connect.storage.StringConverter") {
      remark_on_converter(settings, key, converter, "StringConverter");
    }
  }
}

void dismiss_the_rest(Settings& settings) {
  if (const std::string mapper = settings.text("topic.mapper");
      !mapper.empty() && !mapper.ends_with(".DefaultTopicMapper")) {
    settings.remark(Fate::untranslated, "topic.mapper", "its code chose the topics, or none");
  }
  if (settings.flag("change.stream.show.expanded.events", false)) {
    settings.remark(Fate::differs, "change.stream.show.expanded.events",
                    "no events on indexes or new collections are sent");
  }
  settings.take("connection.uri");
  settings.dismiss({"connection.ssl.*", "mongo.custom.auth.*", "mongodbaws.auth.*", "server.api.*"},
                   Fate::dropped, "give logins and PEM files as options of MONGODB_URI");
  settings.dismiss({"poll.await.time.ms"}, Fate::dropped, "changes are sent as they come");
  settings.dismiss({"heartbeat.interval.ms", "heartbeat.topic.name", "offset.partition.name"},
                   Fate::dropped, "the checkpoint moves by itself, and has no topic of heartbeats");
  settings.dismiss({"startup.mode.*", "copy.existing.*", "output.schema.*", "collation"},
                   Fate::dropped, "not needed");
}

}  // namespace

void translate_mongodb_connector(Settings& settings, Draft& draft) {
  translate_scope(settings, draft);
  translate_start(settings, draft);
  translate_json_form(settings, draft);
  const EventShape shape = translate_value(settings, draft);
  translate_key(settings, draft);
  translate_converters(settings);

  translate_pipeline(settings.json("pipeline", Node::Kind::list), shape, draft, settings);
  // The connector's copy was made of inserts, and went through the pipeline.
  if (draft.copies() && !std::ranges::contains(draft.operations, "insert")) draft.start = "now";
  if ((!draft.where.empty() || !draft.match.empty()) &&
      !settings.json("collation", Node::Kind::map).children.empty()) {
    settings.remark(Fate::untranslated, "collation", "it changed what the pipeline matched");
  }
  translate_copy_filters(settings, draft);
  translate_topic_names(settings, draft);

  draft.events_per_read = settings.number("batch.size");
  draft.documents_per_batch = settings.number("poll.max.batch.size");
  dismiss_the_rest(settings);
}

}  // namespace leafcutter::importing
