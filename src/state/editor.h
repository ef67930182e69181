#pragma once

#include <functional>
#include <memory>
#include <mutex>

#include "state/head.h"
#include "state/table.h"

namespace leafcutter::server_state {

/// One attempt at reading or changing the state. Reads of `table` do not see its own writes, and
/// may see another process's.
class Draft {
 public:
  explicit Draft(Table& source) : table(source) {}

  /// The caller says whether the key exists, which keeps the count of entries.
  void insert(const std::string& key, std::string value);
  void replace(const std::string& key, std::string value);
  void erase(const std::string& key);

  /// Has it committed even if no entry was written.
  void change_head() { is_changed_ = true; }
  /// The same, for a change that no replay would make again.
  void make_last() { is_changed_ = commit_.must_last = true; }

  /// For entries that contradict the head. If the head has changed meanwhile, the work is repeated.
  [[nodiscard]] Failure damaged();

  Table& table;
  Head head;
  bool is_by_holder = false;

 private:
  friend class Editor;

  Commit commit_;
  bool is_changed_ = false;
  bool is_inconsistent_ = false;
};

/// Makes work on a table atomic, by optimistic concurrency on its head. Any thread may call it.
class Editor {
 public:
  /// Runs alone within the process, and again whenever another process was quicker.
  using Work = std::function<Result<>(Draft&)>;

  explicit Editor(std::unique_ptr<Table> table) : table_(std::move(table)) {}

  [[nodiscard]] Result<> transact(const Work& work);

 private:
  [[nodiscard]] Result<std::optional<std::string>> read_head();
  [[nodiscard]] Result<> open(Draft& draft);
  /// False if it is to be repeated.
  [[nodiscard]] Result<bool> attempt(const Work& work);

  std::mutex mutex_;
  std::unique_ptr<Table> table_;
  std::int64_t acknowledged_holder_commits_ = 0;
};

}  // namespace leafcutter::server_state
