#include "sinks/mongodb/indexes.h"

#include <algorithm>
#include <array>

#include "base/log.h"
#include "clients/mongo_errors.h"
#include "sinks/mongodb/stored_form.h"

namespace leafcutter::mongo_sink {
namespace {

using bson::Builder;

class Translator {
 public:
  Translator(const Route& route, bool deletes_softly)
      : route_(route), deletes_softly_(deletes_softly) {}

  /// Copies a document whose names are paths: a key pattern, weights or a projection.
  bool paths(bson::Document from, Builder& to, bool needs_values) const {
    return std::ranges::all_of(from, [&](const bson::Element& field) {
      const std::string_view kind = field.value.as_string();
      const auto path = place_of(field.name, needs_values || !(kind.empty() || kind == "hashed"));
      if (path) to.value(*path, field.value);
      return path.has_value();
    });
  }

  bool filter(bson::Document from, Builder& to) const {
    return std::ranges::all_of(from, [&](const bson::Element& term) {
      if (term.name != "$and" && term.name != "$or") {
        // Its constants may spell out what lies below the path, so all of that must be allowed.
        const auto path = place_of(term.name, true);
        if (path) to.value(*path, term.value);
        return path && !compares_documents(term.value);
      }
      to.open_array(term.name);
      for (const bson::Element& branch : term.value.as_document()) {
        if (!filter(branch.value.as_document(), to.open(""))) return false;
        to.close();
      }
      to.close();
      return true;
    });
  }

 private:
  [[nodiscard]] bool compares_documents(bson::Value condition) const {
    if (route_.fields.changes_nothing()) return false;
    return std::ranges::any_of(condition.as_document(), [&](const bson::Element& each) {
      return (condition.type == bson::Type::document && !each.name.starts_with('$')) ||
             compares_documents(each.value);
    });
  }

  [[nodiscard]] std::optional<std::string> place_of(std::string_view path,
                                                    bool needs_values) const {
    if (path == "_fts" || path == "_ftsx" || path == "$**") return std::string(path);
    constexpr std::string_view wildcard = ".$**";
    const bool is_wildcard = path.ends_with(wildcard);
    if (is_wildcard) path.remove_suffix(wildcard.size());
    const auto fate = route_.fate_of(path);
    if (!fate || (fate->hashed && needs_values)) return std::nullopt;
    return (deletes_softly_ ? escaped_path(fate->path) : fate->path) +
           std::string(is_wildcard ? wildcard : "");
  }

  const Route& route_;
  bool deletes_softly_;
};

Result<> create(const Destination& destination, const Claimed& target,
                std::span<const bson::OwnedDocument> indexes) {
  mongo::Connection connection = destination.pool->connect();
  while (true) {
    Builder command;
    command.text("createIndexes", target.name.collection).open_array("indexes");
    for (const bson::OwnedDocument& index : indexes) command.document("", index.view());
    command.close().binary("collectionUUID", target.uuid, mongo::uuid_subtype);
    auto built = destination.change(connection, target.name.database, command);
    if (built) return {};
    if (built.error().cause == Cause::collection_replaced) built.error().cause = Cause::target_gone;
    if (built.error().code != mongo::code::socket_timeout) return Failure(built.error());
    // A long build goes on in the server, and asking again joins it.
    LC_TRY(connection.run_on_primary("admin", Builder().int32("ping", 1).finish()));
  }
}

}  // namespace

std::optional<bson::OwnedDocument> translate_index(bson::Document index, const Route& route,
                                                   bool deletes_softly) {
  if (index["name"].as_string() == "_id_" || index["clustered"]) return std::nullopt;
  constexpr std::array<std::string_view, 8> left_out{
      "v",          "ns",       "unique",       "prepareUnique", "expireAfterSeconds",
      "background", "dropDups", "storageEngine"};
  const Translator translate(route, deletes_softly);
  Builder built;
  for (const auto& [name, value, bytes] : index) {
    if (name == "key" || name == "weights" || name == "wildcardProjection") {
      if (!translate.paths(value.as_document(), built.open(name), name == "weights"))
        return std::nullopt;
      built.close();
    } else if (name == "partialFilterExpression") {
      if (!translate.filter(value.as_document(), built.open(name))) return std::nullopt;
      built.close();
    } else if (!std::ranges::contains(left_out, name)) {
      built.value(name, value);
    }
  }
  // Else it would take on the target's default collation.
  if (!index["collation"]) built.open("collation").text("locale", "simple");
  return built.finish();
}

Result<> build_indexes(const Destination& destination, const Route& route,
                       std::span<const bson::OwnedDocument> indexes) {
  std::vector<bson::OwnedDocument> wanted;
  for (const bson::OwnedDocument& index : indexes) {
    if (auto kept = translate_index(index.view(), route, destination.deletes_softly())) {
      wanted.push_back(*std::move(kept));
    }
  }
  if (wanted.empty()) return {};
  const Claimed target = destination.claimed(route.target);
  log::info("sink {}: building {} index(es) on {}", destination.settings.name, wanted.size(),
            route.target);
  // Together they take one scan of the collection.
  Result<> built = create(destination, target, wanted);
  if (built || built.error().remedy != Remedy::reject) return built;
  for (const bson::OwnedDocument& index : wanted) {
    built = create(destination, target, {&index, 1});
    if (!built && built.error().remedy != Remedy::reject) return built;
    if (!built) {
      log::warning("sink {}: index {} is left out: {}", destination.settings.name,
                   index["name"].as_string(), built.error().text());
    }
  }
  return {};
}

}  // namespace leafcutter::mongo_sink
