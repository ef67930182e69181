// The one place that turns SQLite's result codes into remedies and advice.
#include <fmt/format.h>
#include <sqlite3.h>

#include "clients/sqlite.h"

namespace leafcutter::sqlite {
namespace {

int primary(int code) { return code & 0xff; }

}  // namespace

Failure Database::damaged() const {
  return halt(name_ + " is damaged, or is not a SQLite database",
              role_ == Role::state
                  ? "check the path, or move the file away: the next run then resyncs its sinks"
                  : "check the path, or move the file away: the next run then copies afresh");
}

Failure Database::failure(int code) const {
  std::string message = fmt::format("{}: {}", name_, sqlite3_errstr(code));
  if (role_ == Role::scratch) {
    return retry(std::move(message),
                 "it is a temporary file: free some space in $TMPDIR (by default /var/tmp), or set "
                 "that to a folder that has some and that this user may write");
  }
  const Remedy disk_remedy = role_ == Role::sink ? Remedy::retry : Remedy::halt;
  switch (primary(code)) {
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
      return retry(std::move(message), "another program is holding a transaction open on it");
    case SQLITE_NOMEM:
      return retry(std::move(message));
    case SQLITE_FULL:
      return Failure({disk_remedy, std::move(message), "free some space on its disk"});
    case SQLITE_IOERR:
      return Failure({disk_remedy, std::move(message), "check its disk, which may be full"});
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      return damaged();
    case SQLITE_READONLY:
    case SQLITE_PERM:
    case SQLITE_CANTOPEN:
      return halt(std::move(message),
                  "check the path, and that this user may write the file and its folder");
    case SQLITE_ERROR:
      // Raised while compiling, so it names only parts of the schema.
      return halt(fmt::format("{}: {}", name_, sqlite3_errmsg(connection_.get())),
                  "undo what was changed in the file's schema");
    default:
      return halt(std::move(message));
  }
}

// SQLite's own text is used only where it cannot hold a value, as a trigger's message may.
Failure Database::step_failure(int code, std::string_view sql) {
  const auto refuse = [&](std::string_view reason, Cause cause = Cause::other) {
    return Failure({role_ == Role::sink ? Remedy::reject : Remedy::halt,
                    fmt::format("{}: {}", name_, reason),
                    {},
                    cause});
  };
  switch (code) {
    case SQLITE_CONSTRAINT_UNIQUE:
      return refuse(sqlite3_errmsg(connection_.get()), Cause::conflict);
    case SQLITE_CONSTRAINT_CHECK:
    case SQLITE_CONSTRAINT_NOTNULL:
    case SQLITE_CONSTRAINT_PRIMARYKEY:
      return refuse(sqlite3_errmsg(connection_.get()));
    case SQLITE_CONSTRAINT_TRIGGER:
      return refuse("a trigger refused the row");
    default:
      break;
  }
  switch (primary(code)) {
    case SQLITE_CONSTRAINT:
    case SQLITE_TOOBIG:
    case SQLITE_MISMATCH:
      return refuse(sqlite3_errstr(code));
    case SQLITE_ERROR:
      // A kept statement is compiled again after a change of the schema, which may be what failed.
      if (auto compiled = prepare(sql); !compiled) return Failure(std::move(compiled).error());
      return refuse("an expression in an index, a trigger or a column failed on the row");
    default:
      return failure(code);
  }
}

}  // namespace leafcutter::sqlite
