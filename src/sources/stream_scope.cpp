#include "sources/stream_scope.h"

#include <algorithm>
#include <map>
#include <vector>

#include "state/mongo_table.h"

namespace leafcutter {
namespace {

void append_match(bson::Builder& filter, const std::string& field, std::string_view pattern) {
  if (!pattern.contains('*')) {
    filter.text(field, pattern);
    return;
  }
  std::string expression = "^";
  for (const char c : pattern) {
    if (std::string_view(R"(\^$.|?+()[]{})").contains(c)) expression += '\\';
    expression += c == '*' ? std::string(".*") : std::string(1, c);
  }
  expression.append("$\0s\0", 4);
  filter.value(field, {bson::Type::regex, expression});
}

bson::OwnedDocument filter_for(std::span<const CollectionRules> collections) {
  std::map<std::string, std::vector<std::string>> named;
  std::vector<Namespace> patterns;
  for (const CollectionRules& entry : collections) {
    const Namespace& parts = entry.pattern.parts;
    if (entry.pattern.names_one_collection()) {
      named[parts.database].push_back(parts.collection);
    } else {
      patterns.push_back(parts);
    }
  }
  bson::Builder filter;
  filter.open_array("$or");
  // A rename into place names us only in `to`.
  for (const std::string field : {"ns", "to"}) {
    for (const auto& [database, names] : named) {
      filter.open("").text(field + ".db", database).open(field + ".coll").open_array("$in");
      for (const std::string& name : names) filter.text("", name);
      filter.close().close().close();
    }
    for (const Namespace& pattern : patterns) {
      append_match(filter.open(""), field + ".db", pattern.database);
      append_match(filter, field + ".coll", pattern.collection);
      filter.close();
    }
  }
  filter.open("").open("operationType").open_array("$in");
  return filter.text("", "dropDatabase").text("", "invalidate").finish();
}

}  // namespace

StreamScope::StreamScope(const Config& config, const PartitionFilter& partition)
    : match_(config.source.match),
      may_see_state_(config.state.type == StoreType::mongodb),
      wants_images_(std::ranges::any_of(
          config.sinks, [](const SinkConfig& sink) { return sink.log.images != Images::none; })) {
  if (!partition.is_whole()) share_ = partition.query("documentKey._id");
  const std::span collections = config.collections;
  const NamePattern& first = collections.front().pattern;
  is_whole_cluster_ = std::ranges::any_of(collections, [&](const CollectionRules& entry) {
    return !entry.pattern.names_one_database() ||
           entry.pattern.parts.database != first.parts.database;
  });
  database_ = is_whole_cluster_ ? "admin" : first.parts.database;
  const bool takes_whole_database =
      !is_whole_cluster_ && std::ranges::any_of(collections, [](const CollectionRules& entry) {
        return entry.pattern.parts.collection == "*";
      });
  if (collections.size() == 1 && first.names_one_collection()) {
    collection_ = first.parts.collection;
  } else if (!takes_whole_database) {
    filter_ = filter_for(collections);
  }
}

bson::Builder StreamScope::begin_command(bson::Document start) const {
  bson::Builder command;
  if (collection_.empty()) {
    command.int32("aggregate", 1);
  } else {
    command.text("aggregate", collection_);
  }
  // Expanded events carry the collection's UUID, and tell of new collections and indexes.
  command.open_array("pipeline").open("").open("$changeStream").splice(start);
  command.boolean("showExpandedEvents", true);
  if (is_whole_cluster_) command.boolean("allChangesForCluster", true);
  if (wants_images_) {
    command.text("fullDocument", "whenAvailable").text("fullDocumentBeforeChange", "whenAvailable");
  }
  command.close().close();
  if (!filter_.empty()) command.open("").document("$match", filter_.view()).close();
  if (collection_.empty() && may_see_state_) {
    // Else each checkpoint would be an event, which moves the checkpoint.
    command.open("").open("$match").open("ns.coll").text("$ne", state_collection);
    command.close().close().close();
  }
  if (!match_.empty()) {
    // Events on collections always pass: they say which rules hold.
    command.open("").open("$match").open_array("$or").document("", match_.view());
    command.open("").open("operationType").open_array("$in");
    for (const char* type : {"create", "drop", "rename", "dropDatabase", "invalidate"})
      command.text("", type);
    command.close().close().close().close().close().close();
  }
  if (!share_.empty()) command.open("").document("$match", share_.view()).close();
  return command;
}

}  // namespace leafcutter
