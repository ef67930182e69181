#include "state/editor.h"

#include <fmt/format.h>

#include <random>
#include <thread>

namespace leafcutter::server_state {

using namespace std::chrono_literals;

void Draft::insert(const std::string& key, std::string value) {
  ++head.entries;
  replace(key, std::move(value));
}

void Draft::replace(const std::string& key, std::string value) {
  commit_.writes[key] = std::move(value);
  is_changed_ = true;
}

void Draft::erase(const std::string& key) {
  --head.entries;
  commit_.writes[key] = std::nullopt;
  is_changed_ = true;
}

Failure Draft::damaged() {
  is_inconsistent_ = true;
  return halt(fmt::format("the state in {} is damaged, or a part of it is missing", table.place()),
              "restore it from a backup, or delete all of it: the next run then resyncs its sinks");
}

Result<> Editor::transact(const Work& work) {
  const std::scoped_lock guard(mutex_);
  for (const auto deadline = std::chrono::steady_clock::now() + 15s;;) {
    LC_ASSIGN(const bool is_done, attempt(work));
    if (is_done) return {};
    if (std::chrono::steady_clock::now() > deadline) {
      return retry("another process keeps the state in " + table_->place() + " busy");
    }
    // At random, so that two processes do not keep meeting.
    std::this_thread::sleep_for(Duration(1 + std::random_device()() % 20));
  }
}

Result<std::optional<std::string>> Editor::read_head() {
  const std::string key(head_key);
  LC_ASSIGN(Entries found, table_->get({&key, 1}));
  if (found.empty()) return std::nullopt;
  return std::move(found.begin()->second);
}

Result<> Editor::open(Draft& draft) {
  if (const auto& bytes = draft.commit_.old_head) {
    if (const std::int64_t format = format_of(*bytes); format > format_version) {
      return halt(fmt::format("the state in {} has format {}, and this Leafcutter knows only {}",
                              table_->place(), format, format_version),
                  "run the newer version that wrote it");
    }
    std::optional<Head> head = decode_head(*bytes);
    if (!head) return draft.damaged();
    draft.head = *std::move(head);
  } else {
    LC_ASSIGN(const std::int64_t strays, table_->count());
    if (strays > 0) return draft.damaged();
  }
  // A save holds only what has changed, so on an older state it would pass over what was lost.
  if (draft.head.holder_commits < acknowledged_holder_commits_) {
    return halt(
        fmt::format("the state in {} was deleted or has gone back in time", table_->place()),
        "start again, which goes on from what is left, and then run verify --repair");
  }
  return {};
}

Result<bool> Editor::attempt(const Work& work) {
  Draft draft(*table_);
  LC_ASSIGN(draft.commit_.old_head, read_head());
  if (Result<> worked = open(draft).and_then([&] { return work(draft); }); !worked) {
    if (draft.is_inconsistent_) {
      LC_ASSIGN(const auto head_now, read_head());
      if (head_now != draft.commit_.old_head) return false;
    }
    return Failure(std::move(worked).error());
  }
  if (!draft.is_changed_) return true;

  ++draft.head.commits;
  if (draft.is_by_holder) ++draft.head.holder_commits;
  draft.commit_.new_head = encode_head(draft.head);
  LC_ASSIGN(const bool is_committed, table_->commit(draft.commit_));
  if (is_committed && draft.is_by_holder) acknowledged_holder_commits_ = draft.head.holder_commits;
  return is_committed;
}

}  // namespace leafcutter::server_state
