#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "bson/key.h"
#include "change/record.h"
#include "clients/sqlite.h"
#include "sinks/roster.h"

/// The `_leafcutter_*` tables, in which a sink's file says what it holds. Every call belongs in a
/// transaction, and all but the first two need the tables to exist.
namespace leafcutter::sqlite {

inline constexpr std::string_view reserved_prefix = "_leafcutter_";

/// One of the sinks that may share a file.
struct Tenant {
  std::string pipeline;
  std::string sink;
  std::string deployment;
  std::string book;
  Holding holding;
};

/// Whose table it is.
struct Mark {
  std::string pipeline;
  std::string deployment;
  std::string collection;
  Roster roster;
  bson::KeyType key_type = bson::KeyType::none;

  [[nodiscard]] bool is_of(const Tenant& tenant, std::string_view source) const {
    return pipeline == tenant.pipeline && deployment == tenant.deployment && collection == source;
  }
};

/// Halts on a newer format.
[[nodiscard]] Result<bool> has_ledger(Database& database);
/// Creates whatever is missing of it.
[[nodiscard]] Result<> create_ledger(Database& database);

[[nodiscard]] Result<std::optional<Mark>> load_mark(Database& database, std::string_view target);
[[nodiscard]] Result<std::vector<std::string>> marked_collections(Database& database,
                                                                  const Tenant& tenant);
[[nodiscard]] Result<> save_mark(Database& database, std::string_view target, const Mark& mark);

/// The highest in the fences of the tenant's holder, also under other names of the sink.
[[nodiscard]] Result<std::uint64_t> highest_epoch(Database& database, const Tenant& tenant);
[[nodiscard]] Result<> raise_fence(Database& database, const Tenant& tenant);
/// Halts if its holder has begun a later epoch. False if the fence was removed or set back.
[[nodiscard]] Result<bool> has_fence(Database& database, const Tenant& tenant);
/// Shuts out another holder of the tenant's sink.
[[nodiscard]] Result<> remove_fence(Database& database, const Tenant& tenant, const Holding& other);

[[nodiscard]] Result<std::vector<Record>> load_checkpoint(Database& database, const Tenant& tenant);
[[nodiscard]] Result<> save_checkpoint(Database& database, const Tenant& tenant,
                                       const CheckpointUpdate& update);

}  // namespace leafcutter::sqlite
