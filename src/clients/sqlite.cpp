#include "clients/sqlite.h"

#include <fmt/format.h>
#include <sqlite3.h>
#include <sys/file.h>

#include <cerrno>
#include <chrono>
#include <system_error>

#include "base/bytes.h"
#include "clients/descriptor.h"

namespace leafcutter::sqlite {
namespace {

constexpr int busy_timeout_ms = 5000;
constexpr std::size_t most_statements = 256;
// Shared by all connections: beyond it they reuse their cached pages rather than add more.
constexpr std::size_t heap_bytes = 10 * mebibyte;
// Not SQLITE_OPEN_READONLY, which cannot undo what a crash left half done, and leaves side files.
constexpr int open_flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;

/// SQLite would create the file with mode 0644. Its side files take the mode of this one.
std::error_code create_if_missing(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::exists(path, error) || error) return error;
  const std::filesystem::path parent = path.has_parent_path() ? path.parent_path() : ".";
  if (std::filesystem::create_directories(parent, error); error) return error;

  // The side files of a deleted database would damage a new one, if a reader still has them open.
  // The lock keeps this from removing those of a process that has just created the file.
  const Descriptor folder(parent, O_RDONLY | O_DIRECTORY);
  if (folder) ::flock(folder.number(), LOCK_EX);
  if (std::filesystem::exists(path, error) || error) return error;
  for (const char* suffix : {"-wal", "-shm"}) ::unlink((path.string() + suffix).c_str());
  if (const Descriptor file(path, O_WRONLY | O_CREAT); !file) {
    return {errno, std::generic_category()};
  }
  return {};
}

int bind(sqlite3_stmt* statement, int index, const Cell& cell) {
  // SQLite reads a null pointer as NULL, and an empty view may have one.
  const auto start = [](std::string_view bytes) { return bytes.empty() ? "" : &bytes.front(); };
  if (const auto* text = std::get_if<std::string_view>(&cell)) {
    return sqlite3_bind_text64(statement, index, start(*text), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&cell)) {
    return sqlite3_bind_blob64(statement, index, start(blob->bytes), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  if (const auto* number = std::get_if<std::int64_t>(&cell)) {
    return sqlite3_bind_int64(statement, index, *number);
  }
  return sqlite3_bind_null(statement, index);
}

std::string quote(std::string_view text, char mark) {
  std::string out(1, mark);
  for (const char c : text) out.append(c == mark ? 2 : 1, c);
  return out + mark;
}

}  // namespace

Cell Row::cell(int column) const {
  switch (sqlite3_column_type(statement_, column)) {
    case SQLITE_NULL:
      return Null();
    case SQLITE_INTEGER:
      return integer(column);
    case SQLITE_BLOB:
      return Blob{bytes(column)};
    default:
      return bytes(column);
  }
}

bool Row::is_null(int column) const {
  return sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Row::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view Row::bytes(int column) const {
  // Asking for text converts that of a UTF-16 file.
  const void* const start = sqlite3_column_type(statement_, column) == SQLITE_BLOB
                                ? sqlite3_column_blob(statement_, column)
                                : sqlite3_column_text(statement_, column);
  return {static_cast<const char*>(start),
          static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

void Database::Release::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
void Database::Release::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Database::Database(const std::filesystem::path& path, Role role)
    : name_(fmt::format("{} file {}", role == Role::state ? "state" : "SQLite", path.string())),
      role_(role) {}

Result<Database> Database::open(const std::filesystem::path& path, Role role, Access access,
                                std::size_t cache_bytes) {
  Database database(path, role);
  if (access == Access::write) {
    if (const std::error_code error = create_if_missing(path)) {
      return halt(fmt::format("cannot create {}: {}", database.name_, error.message()),
                  "check the path and the permissions of its folder");
    }
  }
  // SQLite takes a file of one byte, such as `echo >` leaves, for an empty one.
  if (std::error_code error; std::filesystem::file_size(path, error) == 1)
    return database.damaged();
  sqlite3_soft_heap_limit64(heap_bytes);
  const bool has_log = ::access((path.string() + "-wal").c_str(), F_OK) == 0;
  // With a folder in front, ":memory:" and "file:…" are names like any other.
  const int code = sqlite3_open_v2(("." / path).c_str(), std::out_ptr(database.connection_),
                                   open_flags, nullptr);
  if (code != SQLITE_OK) return database.failure(code);
  sqlite3_busy_timeout(database.connection_.get(), busy_timeout_ms);
  if (access == Access::read && has_log) {
    sqlite3_db_config(database.connection_.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  }
  // Without secure_delete, a field that is excluded later would linger in free pages.
  LC_TRY(database.execute(
      fmt::format("PRAGMA synchronous = FULL; PRAGMA cache_size = -{}; PRAGMA mmap_size = 0;"
                  "PRAGMA foreign_keys = OFF; PRAGMA secure_delete = ON; PRAGMA query_only = {}",
                  cache_bytes / kibibyte, access == Access::read)));
  return database;
}

Result<Database> Database::open_scratch(std::string name, std::size_t cache_bytes) {
  Database database({}, Role::scratch);
  database.name_ = std::move(name);
  sqlite3_soft_heap_limit64(heap_bytes);
  const int code = sqlite3_open_v2("", std::out_ptr(database.connection_), open_flags, nullptr);
  if (code != SQLITE_OK) return database.failure(code);
  LC_TRY(database.execute(
      fmt::format("PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA mmap_size = 0;"
                  "PRAGMA cache_size = -{}",
                  cache_bytes / kibibyte)));
  return database;
}

Result<> Database::use_write_ahead_log(std::size_t checkpoint_bytes) {
  constexpr int pause_ms = 10;
  const auto change_mode = [&] {
    return all("PRAGMA journal_mode = WAL", {}, [](Row row) { return row.string(0); });
  };
  // When two connections change the mode at once, one is turned away without the usual wait.
  auto mode = change_mode();
  const auto deadline =
      std::chrono::steady_clock::now() + std::chrono::milliseconds(busy_timeout_ms);
  while (!mode && mode.error().remedy == Remedy::retry &&
         std::chrono::steady_clock::now() < deadline) {
    sqlite3_sleep(pause_ms);
    mode = change_mode();
  }
  if (!mode) return Failure(std::move(mode).error());
  if (mode->front() != "wal") {
    return halt(name_ + " cannot have a write-ahead log", "put it on a local disk");
  }
  LC_ASSIGN(const std::int64_t page_bytes, integer("PRAGMA page_size"));
  return execute(fmt::format("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                             checkpoint_bytes / page_bytes, 2 * checkpoint_bytes));
}

Result<> Database::execute(const std::string& script) {
  const int code = sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr);
  if (code != SQLITE_OK) return failure(code);
  return {};
}

Result<Database::Statement> Database::prepare(std::string_view sql) {
  Statement statement;
  const int code = sqlite3_prepare_v3(connection_.get(), &sql.front(), static_cast<int>(sql.size()),
                                      SQLITE_PREPARE_PERSISTENT, std::out_ptr(statement), nullptr);
  if (code != SQLITE_OK) return failure(code);
  return statement;
}

Result<> Database::scan(std::string_view sql, Parameters parameters,
                        const std::function<bool(Row)>& visit) {
  auto kept = statements_.find(sql);
  if (kept == statements_.end()) {
    LC_ASSIGN(Statement prepared, prepare(sql));
    if (statements_.size() >= most_statements) statements_.clear();
    kept = statements_.emplace(sql, std::move(prepared)).first;
  }
  sqlite3_stmt* const statement = kept->second.get();
  int code = SQLITE_OK;
  for (int index = 0; const Cell& parameter : parameters) {
    if (code == SQLITE_OK) code = bind(statement, ++index, parameter);
  }
  if (code == SQLITE_OK) code = sqlite3_step(statement);
  while (code == SQLITE_ROW && visit(Row(statement))) code = sqlite3_step(statement);
  // This also frees whatever has grown for a large row.
  sqlite3_reset(statement);
  sqlite3_clear_bindings(statement);
  if (code != SQLITE_ROW && code != SQLITE_DONE) return step_failure(code, sql);
  return {};
}

Result<std::int64_t> Database::integer(std::string_view sql, Parameters parameters) {
  LC_ASSIGN(const auto numbers, all(sql, parameters, [](Row row) { return row.integer(0); }));
  return numbers.empty() ? 0 : numbers.front();
}

Result<> Database::begin(Access access) {
  if (access == Access::read) return run("BEGIN");
  LC_TRY(check_in_place());
  return run("BEGIN IMMEDIATE");
}

Result<> Database::commit(Access access) {
  Result<> committed = run("COMMIT");
  if (!committed) roll_back();
  return committed && access == Access::write ? check_in_place() : committed;
}

void Database::roll_back() {
  if (in_transaction()) sqlite3_exec(connection_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
}

bool Database::changed_a_row() const { return sqlite3_changes(connection_.get()) > 0; }

bool Database::in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }

bool Database::has_moved() const {
  int moved = 0;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

Result<> Database::check_in_place() {
  if (!has_moved()) return {};
  // Empties the log into the old file, or the file that took its place would be read through it.
  sqlite3_wal_checkpoint_v2(connection_.get(), "main", SQLITE_CHECKPOINT_TRUNCATE, nullptr,
                            nullptr);
  const std::string message = name_ + " was deleted or replaced while in use";
  return role_ == Role::sink ? halt(message, {}, Cause::target_gone)
                             : halt(message, "start Leafcutter again");
}

std::string quote_name(std::string_view text) { return quote(text, '"'); }
std::string quote_text(std::string_view text) { return quote(text, '\''); }

std::string fold_name(std::string_view name) {
  std::string folded(name);
  for (char& c : folded) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return folded;
}

}  // namespace leafcutter::sqlite
