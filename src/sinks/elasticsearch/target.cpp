#include "sinks/elasticsearch/target.h"

#include <fmt/format.h>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/spelling.h"
#include "sinks/elasticsearch/faults.h"

namespace leafcutter::search {
namespace {

constexpr std::int32_t format_version = 1;
constexpr std::string_view mark_field = "leafcutter";

std::string uuid_text(std::string_view bytes) {
  const auto value = bson::Builder().binary("", bytes, bson::uuid_subtype).finish();
  return bytes.empty() ? "" : bson::to_key(value[""], bson::KeyType::uuid);
}

std::string uuid_bytes(std::string_view text) {
  const auto value = bson::from_key(text, bson::KeyType::uuid);
  return value ? std::string(value->view().as_binary()) : "";
}

Failure unusable(const std::string& target, std::string_view why) {
  return halt(fmt::format("{} cannot be a target: {}", target, why), "choose another target");
}

Result<> place(Index index, const std::string& name, Target& target) {
  const bson::Value alias = index.aliases[name];
  if (alias["filter"] || alias["index_routing"] || alias["search_routing"]) {
    return unusable(name, "it is an alias with a filter or with routing");
  }
  if (alias || index.name == name) {
    if (target.live) return unusable(name, "it is an alias over several indexes");
    target.live = std::move(index);
  } else if (index.is_marked && index.aliases[next_alias(name)] && !target.next) {
    target.next = std::move(index);
  } else if (index.is_marked && index.aliases[retired_alias(name)]) {
    target.retired.push_back(std::move(index));
  }
  return {};
}

}  // namespace

Result<Mark> Mark::read(bson::Value meta, std::string_view index) {
  const bson::Value stored = meta[mark_field];
  if (!stored) return Mark();
  if (stored["format"].as_integer() > format_version) {
    return halt(fmt::format("{} was written by a newer Leafcutter", index), "upgrade this one");
  }
  const auto text = [&](std::string_view name) { return std::string(stored[name].as_string()); };
  const auto number = [&](std::string_view name) {
    return static_cast<std::uint64_t>(stored[name].as_integer());
  };
  Mark mark{
      .pipeline = text("pipeline"),
      .deployment = text("deployment"),
      .target = text("target"),
      .source = {.name = Namespace::parse(text("source")), .uuid = uuid_bytes(text("source_uuid"))},
      .epoch = number("epoch"),
      .generation = number("generation"),
      .keys = KeyForm::named(text("key_type")),
      .version_offset = number("version_offset"),
      .layout = text("layout"),
      .contents = text("contents"),
      .is_adopted = number("adopted") != 0,
      .has_successor = number("has_successor") != 0,
      .refused = number("refused")};
  for (const bson::Element& name : stored["former_names"].as_document()) {
    mark.source.former_names.push_back(Namespace::parse(name.value.as_string()));
  }
  return mark;
}

std::string Mark::contents_of(const Route& route) {
  return uuid_text(route.source_uuid) + '/' + route.fingerprint;
}

bson::OwnedDocument Mark::within(bson::Document others) const {
  bson::Builder meta;
  for (const bson::Element& other : others) {
    if (other.name != mark_field) meta.value(other.name, other.value);
  }
  meta.open(mark_field).int32("format", format_version).text("pipeline", pipeline);
  meta.text("deployment", deployment).text("target", target).text("source", source.name.text());
  meta.text("source_uuid", uuid_text(source.uuid)).int64("epoch", static_cast<std::int64_t>(epoch));
  meta.int64("generation", static_cast<std::int64_t>(generation)).text("key_type", keys.name());
  meta.int64("version_offset", static_cast<std::int64_t>(version_offset)).text("layout", layout);
  meta.boolean("adopted", is_adopted).boolean("has_successor", has_successor);
  meta.text("contents", contents).int64("refused", static_cast<std::int64_t>(refused));
  meta.open_array("former_names");
  for (const Namespace& name : source.former_names) meta.text("", name.text());
  return meta.finish();
}

std::string Mark::write_alias() const {
  return fmt::format("{}{}_{}", alias_prefix(target), epoch, generation);
}

Result<Target> look_at(Cluster& cluster, const std::string& target) {
  const std::string names =
      fmt::format("{},{},{}", target, next_alias(target), retired_alias(target));
  LC_ASSIGN(
      const bson::OwnedDocument found,
      cluster.call(http::Method::get,
                   path_of(names) + "?ignore_unavailable=true&flat_settings=true&filter_path=" +
                       http::escape("error,*.aliases,*.mappings._meta,*.settings,*.data_stream")));
  Target result;
  for (const auto& [name, about, bytes] : found.view()) {
    if (about["data_stream"]) return unusable(target, "it is a data stream");
    const bson::Value meta = about["mappings"]["_meta"];
    Index index{.name = std::string(name),
                .aliases = bson::OwnedDocument(about["aliases"].as_document()),
                .meta = bson::OwnedDocument(meta.as_document()),
                .settings = bson::OwnedDocument(about["settings"].as_document())};
    LC_ASSIGN(index.mark, Mark::read(meta, name));
    index.is_marked = index.mark.target == target;
    if (!index.is_marked) index.mark = {};
    LC_TRY(place(std::move(index), target, result));
  }
  return result;
}

Result<std::vector<Mark>> find_marks(Cluster& cluster, const Owner& owner,
                                     const std::string& pattern) {
  std::vector<Mark> marks;
  for (const std::string& names : {std::string("*"), pattern}) {
    const auto found = cluster.call(
        http::Method::get, path_of(names) + "/_mapping?ignore_unavailable=true&filter_path=" +
                               http::escape("error,*.mappings._meta.leafcutter"));
    if (!found && found.error().code == 403) continue;
    if (!found) return Failure(found.error());
    for (const auto& [name, about, bytes] : found->view()) {
      // One of a newer format matters only if it is a target's, and look_at refuses that.
      const auto mark = Mark::read(about["mappings"]["_meta"], name);
      if (mark && mark->is_of(owner)) marks.push_back(*mark);
    }
    break;
  }
  return marks;
}

Result<> refresh(Cluster& cluster, const std::string& index) {
  LC_ASSIGN(const auto reply, cluster.call(http::Method::post, path_of(index) + "/_refresh"));
  if (reply["_shards"]["failed"].as_integer() == 0) return {};
  return retry(fmt::format("a shard of {} cannot be refreshed", index));
}

Result<std::uint64_t> count_documents(Cluster& cluster, const std::string& index) {
  LC_TRY(refresh(cluster, index));
  LC_ASSIGN(const auto counted, cluster.call(http::Method::get, path_of(index) + "/_count"));
  LC_TRY(check_shards(counted, index));
  return static_cast<std::uint64_t>(counted["count"].as_integer());
}

Result<std::optional<bson::OwnedDocument>> mappings_of(Cluster& cluster, const std::string& index,
                                                       std::string_view parts) {
  const std::string path = path_of(index) + "/_mapping?filter_path=" +
                           http::escape(fmt::format("error,*.mappings.{}", parts));
  LC_ASSIGN(const http::Reply reply, cluster.send({.url = path, .longest_reply = longest_answer}));
  if (!reply.body.starts_with('{')) return unreadable_reply();
  return bson::from_plain_json(reply.body).transform([&](const bson::OwnedDocument& found) {
    return bson::OwnedDocument(found[index]["mappings"].as_document());
  });
}

Result<> check_shards(const bson::OwnedDocument& reply, const std::string& index) {
  const bson::Value shards = reply["_shards"];
  if (shards && shards["successful"].as_integer() == shards["total"].as_integer() &&
      reply["timed_out"].as_integer() == 0) {
    return {};
  }
  return retry(fmt::format("not every shard of {} answers", index));
}

}  // namespace leafcutter::search
