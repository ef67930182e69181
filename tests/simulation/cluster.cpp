#include "simulation/cluster.h"

#include <algorithm>

#include "base/log.h"
#include "bson/builder.h"

namespace leafcutter::simulation {

Name name_of(const Namespace& name) {
  return static_cast<Name>(std::ranges::find(names, name) - names.begin());
}

bson::OwnedValue id_of(Key key) {
  return bson::OwnedValue(
      bson::Builder().int32("_id", static_cast<std::int32_t>(key)).finish()["_id"]);
}

bson::OwnedDocument Version::encode() const {
  const auto small = [](std::size_t value) { return static_cast<std::int32_t>(value); };
  bson::Builder fields;
  if (id_is_double) {
    fields.float64("_id", static_cast<double>(key));
  } else {
    fields.int32("_id", small(key));
  }
  fields.int32("version", small(number)).int32("rank", small(rank)).int32("slot", small(slot));
  if (is_unfit) fields.boolean("unfit", true);
  if (is_poison) fields.boolean("poison", true);
  if (has_secret) fields.text("secret", secret);
  if (has_note) fields.text("note", "hello");
  return fields.text("padding", std::string(padding, '.')).finish();
}

Cluster::Cluster() : past_(1), versions_(1), documents_(1) {}

void Cluster::write(Operation operation, Name name, Version version) {
  const bool removes = operation == Operation::remove;
  if (!removes) {
    version.number = versions_.size();
    versions_.push_back(version);
    documents_.push_back(version.encode());
  }
  catalog_[name].documents[version.key] = removes ? 0 : static_cast<std::uint32_t>(version.number);
  append(operation, name, version.number);
  traces_[name].written_at[version.key] = next_time();
  if (!removes) traces_[name].last_put[version.key] = oplog_.back();
}

void Cluster::move(Name name, Version version) {
  write(Operation::insert, name, version);
  append(Operation::remove, name, versions_.back().number);
}

void Cluster::create(Name name) {
  set_table(name, {.uuid = new_uuid(), .holds_secrets = name == users});
  append(Operation::create, name);
}

void Cluster::create_index(Name name) {
  ++catalog_[name].indexes;
  append(Operation::create_indexes, name);
}

void Cluster::drop(Name name) {
  append(Operation::drop, name);
  set_table(name, {});
}

void Cluster::drop_database(std::string_view database) {
  for (Name name = 0; name < names.size(); ++name) {
    if (names[name].database != database || catalog_[name].uuid.empty()) continue;
    drop(name);
    commit();
  }
  const auto* const member = std::ranges::find(names, database, &Namespace::database);
  append(Operation::drop_database, name_of(*member));
}

void Cluster::rename(Name from, Name to) {
  append(Operation::rename, from, 0, to);
  set_table(to, catalog_[from]);
  set_table(from, {});
}

void Cluster::reshard(Name name) {
  catalog_[name].uuid = new_uuid();
  traces_[name].reshaped_at = next_time();
  log::debug("source {}: reshard {} as {}", next_time().ticks, names[name].text(),
             catalog_[name].uuid);
}

void Cluster::commit() { past_.push_back(catalog_); }

void Cluster::append(Operation operation, Name name, std::size_t version, Name new_name) {
  constexpr std::array verbs{"insert", "update", "replace", "delete", "create",
                             "view",   "index",  "drop",    "rename", "drop the database of"};
  oplog_.push_back({operation, name, new_name, catalog_[name].uuid, version, next_time()});
  const char* const verb = verbs.at(static_cast<std::size_t>(operation));
  if (version == 0) {
    log::debug("source {}: {} {} ({}) {}", next_time().ticks, verb, names[name].collection,
               catalog_[name].uuid,
               operation == Operation::rename ? names[new_name].collection : "");
  } else {
    log::debug("source {}: {} {}/{} v{}", next_time().ticks, verb, names[name].collection,
               versions_[version].key, version);
  }
}

void Cluster::set_table(Name name, Table table) {
  if (!catalog_[name].uuid.empty()) traces_[name].versions_when_vacated = versions_.size();
  traces_[name].reshaped_at = next_time();
  table.names_borne.set(name);
  catalog_[name] = std::move(table);
}

std::string Cluster::new_uuid() { return "uuid" + std::to_string(++uuids_); }

}  // namespace leafcutter::simulation
