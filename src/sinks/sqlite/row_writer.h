#pragma once

#include <string>

#include "base/error.h"
#include "clients/sqlite.h"
#include "ports/sink.h"
#include "sinks/sqlite/ledger.h"

namespace leafcutter::sqlite {

/// Applies writes to one table, within one transaction.
class RowWriter {
 public:
  RowWriter(Database& database, std::string target, Mark mark, Deletes deletes,
            bool has_deleted_at);

  /// Remedy::reject concerns only this write, as long as the transaction is still open. `json` is
  /// scratch space.
  [[nodiscard]] Result<> apply(const Write& write, std::string& json);

 private:
  Result<> put(const Write& write, const Cell& key, std::string& json);
  Result<> redact(const FieldRules& rules, const Cell& key);

  Database& database_;
  std::string target_;
  Mark mark_;
  bool marks_deletes_;
  bool has_deleted_at_;
  std::string update_sql_;
  std::string upsert_sql_;
  std::string remove_sql_;
  std::string mark_sql_;
  std::string key_;
};

}  // namespace leafcutter::sqlite
