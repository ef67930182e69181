#pragma once

#include <string>

#include "base/error.h"
#include "clients/sqlite.h"
#include "rules/route.h"

/// A route's `columns` as virtual generated columns, each named by its path. The ledger lists those
/// that are ours, so that a user's own are left alone.
namespace leafcutter::sqlite {

/// Halts on names that clash with each other or with those that every table has.
[[nodiscard]] Result<> check_columns(const Route& route);

/// For CREATE TABLE, with a comma before each. Call record_new_columns afterwards.
[[nodiscard]] std::string column_list(const Route& route);
[[nodiscard]] Result<> record_new_columns(Database& database, const Route& route);

/// Adds, changes and drops the columns of a table that exists. No row is rewritten.
[[nodiscard]] Result<> reconcile_columns(Database& database, const Route& route);

}  // namespace leafcutter::sqlite
