#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "clients/sqlite.h"
#include "ports/sink.h"
#include "sinks/inspections.h"
#include "sinks/sqlite/ledger.h"

/// Whose a table is, and making it ours. Every call belongs in a transaction.
namespace leafcutter::sqlite {

/// What is found under a target's name.
struct Table {
  bool exists = false;
  bool has_our_shape = false;  ///< A text primary key `id`, and `doc`.
  bool has_deleted_at = false;
  /// It is the very table that was marked, not a later one of that name.
  bool is_sealed = false;
  std::optional<Mark> mark;
};

[[nodiscard]] Result<Table> look_at(Database& database, std::string_view target);
[[nodiscard]] Failure misshapen(const Database& database, std::string_view target);

/// Halts on a target or a column whose name a table cannot have.
[[nodiscard]] Result<> check_names(const Route& route);

/// Of the table as a whole. Halts on other data.
[[nodiscard]] Result<Tenancy> judge(Database& database, const Table& table, const Route& route,
                                    const Tenant& tenant, bool adopt);

/// Creates or updates the table and its mark, shuts out the holders that it displaces, and returns
/// the table as it then is.
[[nodiscard]] Result<Table> claim_table(Database& database, const Route& route,
                                        const Tenant& tenant, const SinkConfig& sink,
                                        const Inspections& inspections);

}  // namespace leafcutter::sqlite
