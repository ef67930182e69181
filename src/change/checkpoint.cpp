#include "change/checkpoint.h"

#include <xxhash.h>

#include "bson/builder.h"

namespace leafcutter {
namespace {

constexpr std::int32_t format_version = 1;
constexpr std::string_view head_key = "head";
constexpr std::string_view collection_prefix = "collection/";
constexpr std::string_view lineage_prefix = "lineage/";

std::int64_t checksum(std::string_view key, std::string_view body) {
  return static_cast<std::int64_t>(
      XXH64(body.begin(), body.size(), XXH64(key.begin(), key.size(), 0)));
}

// A flipped bit in a position would skip changes without a sign, so each record is checksummed.
Record seal(std::string key, bson::Builder& fields) {
  const bson::OwnedDocument body = fields.finish();
  const bson::OwnedDocument sealed = bson::Builder()
                                         .int32("format", format_version)
                                         .document("body", body.view())
                                         .int64("checksum", checksum(key, body.view().bytes()))
                                         .finish();
  return {std::move(key), std::string(sealed.view().bytes())};
}

Failure damaged() {
  return halt("a saved checkpoint is damaged",
              "restore the state from a backup, or delete it to have every sink resynced");
}

Result<bson::Document> unseal(const Record& record) {
  const auto sealed = bson::Document::parse(record.value);
  if (!sealed) return damaged();
  if ((*sealed)["format"].as_integer() > format_version) {
    return halt("a saved checkpoint comes from a newer Leafcutter", "upgrade this one");
  }
  const bson::Document body = (*sealed)["body"].as_document();
  if ((*sealed)["checksum"].as_integer() != checksum(record.key, body.bytes())) return damaged();
  return body;
}

void encode_texts(bson::Builder& body, std::string_view name, std::span<const std::string> texts) {
  body.open_array(name);
  for (const std::string& text : texts) body.text("", text);
  body.close();
}

std::vector<std::string> decode_texts(bson::Value array) {
  std::vector<std::string> texts;
  for (const bson::Element& text : array.as_document()) texts.emplace_back(text.value.as_string());
  return texts;
}

CollectionState decode_collection(bson::Document body) {
  CollectionState state{.uuid = std::string(body["uuid"].as_binary()),
                        .since = {static_cast<std::uint64_t>(body["since"].as_integer())},
                        .rules = std::string(body["rules"].as_binary()),
                        .keeps_dropped = body["keeps_dropped"].as_integer() != 0,
                        .reason = std::string(body["reason"].as_string()),
                        .label = std::string(body["label"].as_string()),
                        .to_begin = body["begin"].as_integer() != 0,
                        .copied = body["copied"].as_integer(),
                        .to_redact = body["redact"].as_integer() != 0,
                        .to_index = body["index"].as_integer() != 0,
                        .history = {.hashed = decode_texts(body["hashed"]),
                                    .newly_hashed = decode_texts(body["newly_hashed"])}};
  for (const bson::Element& rename : body["renames"].as_document()) {
    state.history.renames.emplace_back(rename.name, rename.value.as_string());
  }
  for (const bson::Element& range : body["copy"].as_document()) {
    state.to_copy.push_back({.from = bson::OwnedValue(range.value["from"]),
                             .excludes_from = range.value["excludes_from"].as_integer() != 0,
                             .before = bson::OwnedValue(range.value["before"])});
  }
  if (const bson::Value sweep = body["sweep"]) state.to_sweep = sweep.as_binary();
  return state;
}

}  // namespace

Record encode_head(const Checkpoint& checkpoint) {
  bson::Builder body;
  body.text("deployment", checkpoint.deployment).text("scope", checkpoint.scope);
  body.int64("epoch", static_cast<std::int64_t>(checkpoint.epoch));
  body.timestamp("time", checkpoint.position.time.ticks).text("token", checkpoint.position.token);
  body.boolean("settled", checkpoint.position.settled);
  body.boolean("provisional", checkpoint.is_provisional);
  if (checkpoint.recall_from) body.timestamp("recall_from", checkpoint.recall_from->ticks);
  return seal(std::string(head_key), body);
}

Record encode_collection(const Namespace& name, const CollectionState& state) {
  bson::Builder body;
  body.binary("uuid", state.uuid)
      .timestamp("since", state.since.ticks)
      .binary("rules", state.rules);
  body.boolean("keeps_dropped", state.keeps_dropped).text("reason", state.reason);
  body.text("label", state.label).boolean("begin", state.to_begin).open_array("copy");
  for (const KeyRange& range : state.to_copy) {
    body.open("").value("from", range.from.view()).boolean("excludes_from", range.excludes_from);
    body.value("before", range.before.view()).close();
  }
  body.close().int64("copied", state.copied).boolean("index", state.to_index);
  if (state.to_sweep) body.binary("sweep", *state.to_sweep);
  body.boolean("redact", state.to_redact);
  encode_texts(body, "hashed", state.history.hashed);
  encode_texts(body, "newly_hashed", state.history.newly_hashed);
  body.open("renames");
  for (const auto& [from, to] : state.history.renames) body.text(from, to);
  return seal(std::string(collection_prefix) + name.text(), body);
}

Record encode_lineage(const std::string& uuid, std::span<const Namespace> names) {
  bson::Builder body;
  body.open_array("names");
  for (const Namespace& name : names) body.text("", name.text());
  return seal(std::string(lineage_prefix) + uuid, body);
}

CheckpointUpdate encode(const Checkpoint& checkpoint) {
  CheckpointUpdate update{.records = {encode_head(checkpoint)}, .replaces_all = true};
  for (const auto& [name, state] : checkpoint.collections) {
    update.records.push_back(encode_collection(name, state));
  }
  for (const auto& [uuid, names] : checkpoint.lineage) {
    update.records.push_back(encode_lineage(uuid, names));
  }
  return update;
}

Result<std::optional<Checkpoint>> decode_checkpoint(std::span<const Record> records) {
  if (records.empty()) return std::nullopt;
  Checkpoint checkpoint;
  bool has_head = false;
  for (const Record& record : records) {
    LC_ASSIGN(const bson::Document body, unseal(record));
    if (record.key == head_key) {
      has_head = true;
      checkpoint.deployment = body["deployment"].as_string();
      checkpoint.scope = body["scope"].as_string();
      checkpoint.epoch = static_cast<std::uint64_t>(body["epoch"].as_integer());
      checkpoint.position = {.time = {static_cast<std::uint64_t>(body["time"].as_integer())},
                             .token = std::string(body["token"].as_string()),
                             .settled = body["settled"].as_integer() != 0};
      checkpoint.is_provisional = body["provisional"].as_integer() != 0;
      if (const bson::Value from = body["recall_from"]) {
        checkpoint.recall_from = ClusterTime{static_cast<std::uint64_t>(from.as_integer())};
      }
    } else if (record.key.starts_with(collection_prefix)) {
      checkpoint.collections[Namespace::parse(record.key.substr(collection_prefix.size()))] =
          decode_collection(body);
    } else if (record.key.starts_with(lineage_prefix)) {
      auto& names = checkpoint.lineage[record.key.substr(lineage_prefix.size())];
      for (const bson::Element& name : body["names"].as_document()) {
        names.push_back(Namespace::parse(name.value.as_string()));
      }
    }
  }
  if (!has_head) return damaged();
  return checkpoint;
}

}  // namespace leafcutter
