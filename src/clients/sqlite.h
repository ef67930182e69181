#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/error.h"

struct sqlite3;
struct sqlite3_stmt;

namespace leafcutter::sqlite {

struct Blob {
  std::string_view bytes;
};

using Null = std::monostate;
/// A parameter or a result. It owns nothing.
using Cell = std::variant<Null, std::int64_t, std::string_view, Blob>;
using Parameters = std::initializer_list<Cell>;

/// Valid only inside the callback that gets it.
class Row {
 public:
  explicit Row(sqlite3_stmt* statement) : statement_(statement) {}

  /// A real number comes as text.
  [[nodiscard]] Cell cell(int column) const;
  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  /// Of a text or a blob.
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] std::string string(int column) const { return std::string(bytes(column)); }

 private:
  sqlite3_stmt* statement_;
};

/// What the file is for, which decides the remedy and the advice for its errors.
enum class Role : std::uint8_t { state, sink, scratch };

enum class Access : std::uint8_t {
  read,   ///< The file must exist, and is left as it is.
  write,  ///< Creates the file, with mode 0600, and its folders. Commits are durable.
};

/// One connection, for one thread at a time. No error quotes a stored value.
class Database {
 public:
  [[nodiscard]] static Result<Database> open(const std::filesystem::path& path, Role role,
                                             Access access, std::size_t cache_bytes);
  /// In a file without a name, of mode 0600, that is gone when it is closed. It has no journal, so
  /// it is of no more use after an error. `name` is for messages.
  [[nodiscard]] static Result<Database> open_scratch(std::string name, std::size_t cache_bytes);

  /// Lets others read while this writes. It changes the file, so first see whose file it is.
  [[nodiscard]] Result<> use_write_ahead_log(std::size_t checkpoint_bytes);

  /// Runs statements that have no parameters and are not worth keeping.
  [[nodiscard]] Result<> execute(const std::string& script);

  /// Calls `visit` with each row until it returns false. The statement is kept for the next time.
  /// `visit` must not use the database. In a sink, Remedy::reject says that the row does not fit.
  [[nodiscard]] Result<> scan(std::string_view sql, Parameters parameters,
                              const std::function<bool(Row)>& visit);

  [[nodiscard]] Result<> run(std::string_view sql, Parameters parameters = {}) {
    return scan(sql, parameters, [](Row) { return true; });
  }

  template <class Read, class Item = std::invoke_result_t<Read, Row>>
  [[nodiscard]] Result<std::vector<Item>> all(std::string_view sql, Parameters parameters,
                                              Read read) {
    std::vector<Item> items;
    LC_TRY(scan(sql, parameters, [&](Row row) {
      items.push_back(read(row));
      return true;
    }));
    return items;
  }

  /// The first column of the first row, or 0 if there is none.
  [[nodiscard]] Result<std::int64_t> integer(std::string_view sql, Parameters parameters = {});

  /// Runs `work` in one transaction, and undoes it if `work` fails. With Access::write it also
  /// fails if the file was deleted or replaced: in a sink, with Cause::target_gone.
  template <class Work>
  [[nodiscard]] std::invoke_result_t<Work> transaction(Access access, Work work) {
    LC_TRY(begin(access));
    auto outcome = work();
    if (!outcome) {
      roll_back();
      return outcome;
    }
    LC_TRY(commit(access));
    return outcome;
  }

  /// The pragmas that describe tables do not notice by themselves what others have changed.
  [[nodiscard]] Result<> refresh_schema() { return run("SELECT 1 FROM sqlite_schema LIMIT 1"); }

  /// Of the last INSERT, UPDATE or DELETE.
  [[nodiscard]] bool changed_a_row() const;
  /// False after an error that made SQLite undo the whole transaction.
  [[nodiscard]] bool in_transaction() const;
  /// Whether the path no longer leads to the file that is open.
  [[nodiscard]] bool has_moved() const;

  /// The error for contents that cannot be right.
  [[nodiscard]] Failure damaged() const;
  /// The file, as messages call it.
  [[nodiscard]] const std::string& name() const { return name_; }

 private:
  struct Release {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };
  struct TextHash : std::hash<std::string_view> {
    using is_transparent = void;
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Release>;

  Database(const std::filesystem::path& path, Role role);

  Result<Statement> prepare(std::string_view sql);
  Result<> begin(Access access);
  Result<> commit(Access access);
  void roll_back();
  Result<> check_in_place();
  [[nodiscard]] Failure failure(int code) const;
  [[nodiscard]] Failure step_failure(int code, std::string_view sql);

  std::string name_;
  Role role_;
  std::unique_ptr<sqlite3, Release> connection_;
  std::unordered_map<std::string, Statement, TextHash, std::equal_to<>> statements_;
};

/// `text` as an identifier, and as a string literal.
[[nodiscard]] std::string quote_name(std::string_view text);
[[nodiscard]] std::string quote_text(std::string_view text);

/// Equal for names that SQLite takes for the same: it ignores the case of ASCII letters.
[[nodiscard]] std::string fold_name(std::string_view name);

}  // namespace leafcutter::sqlite
