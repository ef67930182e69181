#include "sinks/bigquery/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "config/spelling.h"
#include "formats/row_fields.h"
#include "sinks/bigquery/appends.h"
#include "sinks/bigquery/row_encoder.h"
#include "warehouse/view.h"

namespace leafcutter::bigquery {
namespace {

using namespace std::chrono_literals;
using google_cloud::Code;

constexpr std::size_t request_bytes = 512 * kibibyte;
/// The replies must fit the connection's buffers while they are not read.
constexpr std::size_t most_unanswered = 128;
/// Above this a row travels alone, since some servers still have the earlier limit of 10 MB.
constexpr std::size_t large_row_bytes = 9'000'000;
constexpr std::size_t schema_bytes = 4 * kibibyte;
constexpr std::size_t largest_row_bytes = 20'000'000 - schema_bytes;
constexpr std::size_t earlier_largest_row_bytes = 10'000'000 - schema_bytes;

WallTime now() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

/// Names at most a column, since the server's message may quote the row.
Error refusal_of(const google_cloud::RowError& error) {
  for (const formats::row::Field& field : formats::row::fields) {
    if (error.message.starts_with(fmt::format("Field {}:", field.name))) {
      return {Remedy::reject, fmt::format("BigQuery refused the row's {}", field.name)};
    }
  }
  return {Remedy::reject, "BigQuery refused the row"};
}

Error too_large(std::size_t bytes, std::string_view limit) {
  return {Remedy::reject,
          fmt::format("its row has {} bytes, and a request may have at most {}", bytes, limit)};
}

/// RESOURCE_EXHAUSTED is also said of quotas, of bandwidth and of the server's memory.
bool may_be_about_size(const google_cloud::Status& status) {
  if (status.code != Code::resource_exhausted) return status.code == Code::invalid_argument;
  const std::string text = ascii_lower(status.message);
  return !text.contains("quota") &&
         (text.contains("larger than max") || text.contains("too large") || text.contains("size"));
}

/// What has become of a batch's writes. It outlasts a failed attempt, or a quota that lets only a
/// part through each time would never let the batch end.
struct Tally {
  std::string first_stamp;
  std::vector<bool> is_settled;
  std::map<std::size_t, Error> refused;

  void refuse(std::size_t write, const Error& error) {
    is_settled[write] = true;
    refused.try_emplace(write, error);
  }
};

class Lane final : public Writer {
 public:
  Lane(Service& service, Keeper& keeper) : keeper_(keeper), appends_(service) {}

  Result<std::vector<Reject>> write(const Batch& batch) override {
    if (batch.writes.empty()) return {};
    LC_TRY(keeper_.patrol());
    writes_ = batch.writes;
    const std::string_view stamp = (*writes_.front().document)[formats::row::stamp].as_string();
    if (tally_.first_stamp != stamp || tally_.is_settled.size() != writes_.size()) {
      tally_ = {std::string(stamp), std::vector<bool>(writes_.size())};
    }
    // No row of a request with a bad one is written, so the others go again.
    while (std::ranges::contains(tally_.is_settled, false)) LC_TRY(attempt());
    quota_pause_ = {};
    std::vector<Reject> rejects;
    rejects.reserve(tally_.refused.size());
    for (auto& [index, error] : tally_.refused) rejects.push_back({index, std::move(error)});
    tally_ = {};
    return rejects;
  }

 private:
  /// Sends each write that is not settled, once.
  Result<> attempt() {
    const std::size_t refused_before = tally_.refused.size();
    const Result<> sent = send_unsettled();
    collect(0);
    if (!failure_) {
      appends_.rest();
      return sent;
    }
    appends_.close();
    const Answer failed = *std::exchange(failure_, std::nullopt);
    const Code code = failed.reply.status.code;
    const bool is_mere_break = code != Code::resource_exhausted && code != Code::deadline_exceeded;
    const bool follows_refusal = tally_.refused.size() > refused_before;
    if (sent && is_mere_break && (failed.is_from_idle_connection || follows_refusal)) return {};
    return explain(failed);
  }

  Result<> send_unsettled() {
    std::vector<std::size_t> order(writes_.size());
    std::ranges::iota(order, 0);
    std::erase_if(order, [&](std::size_t at) -> bool { return tally_.is_settled[at]; });
    std::ranges::stable_sort(order, [&](std::size_t left, std::size_t right) {
      const Route* first = writes_[left].route;
      return first != writes_[right].route && first->target < writes_[right].route->target;
    });
    Request request;
    bson::KeyType bare = bson::KeyType::none;
    WallTime loaded_at = now();
    for (const std::size_t at : order) {
      const Write& write = writes_[at];
      if (write.route != request.route || request.rows.size() >= request_bytes) {
        LC_TRY(send(std::exchange(request, {write.route})));
        request.rows.reserve(request_bytes + (request_bytes / 8));
        bare = bson::KeyType::none;
        loaded_at = now();
      }
      if (failure_ || appends_.is_broken()) return {};
      if (bare == bson::KeyType::none) {
        LC_ASSIGN(bare, keeper_.key_type(*write.route, write.id));
      }
      const std::size_t before = request.rows.size();
      append_row(*write.document, bare, loaded_at, request.rows);
      if (request.rows.size() - before <= large_row_bytes) {
        request.writes.push_back(at);
        continue;
      }
      request.rows.resize(before);
      request.rows.shrink_to_fit();
      LC_TRY(send_large(at, bare));
    }
    return send(std::move(request));
  }

  Result<> send(Request request) {
    if (request.rows.empty()) return {};
    collect(most_unanswered - 1);
    return failure_ ? Result<>() : appends_.send(std::move(request));
  }

  /// As a row for each JSON column, and with nothing else under way that a refusal could be about.
  Result<> send_large(std::size_t at, bson::KeyType bare) {
    const Write& write = writes_[at];
    collect(0);
    std::vector<std::string_view> columns = json_columns(*write.document);
    // A delete has none, and is large by its key alone.
    if (columns.empty()) columns.emplace_back();
    for (const std::string_view column : columns) {
      if (failure_) return {};
      Request request{write.route, {at}};
      append_row(*write.document, bare, now(), request.rows, column);
      const std::size_t bytes = request.rows.size();
      if (bytes > largest_row_bytes) {
        tally_.refused.try_emplace(at, too_large(bytes, "20 MB"));
        continue;
      }
      LC_TRY(appends_.send(std::move(request)));
      Answer answer = appends_.answer();
      if (!answer.reply.row_errors.empty()) {
        tally_.refused.try_emplace(at, refusal_of(answer.reply.row_errors.front()));
      } else if (bytes > earlier_largest_row_bytes && may_be_about_size(answer.reply.status)) {
        appends_.close();
        // A table that was altered gets the same answer.
        LC_TRY(keeper_.confirm(*write.route));
        tally_.refused.try_emplace(at, too_large(bytes, "10 MB on this server"));
      } else if (answer.reply.status.code != Code::ok) {
        failure_ = std::move(answer);
      }
    }
    tally_.is_settled[at] = !failure_;
    return {};
  }

  /// Takes answers until no more than so many are due.
  void collect(std::size_t most_due) {
    while (appends_.unanswered() > most_due) {
      Answer answer = appends_.answer();
      const std::vector<std::size_t>& writes = answer.request.writes;
      bool names_a_row = false;
      for (const google_cloud::RowError& error : answer.reply.row_errors) {
        if (error.index >= writes.size()) continue;
        tally_.refuse(writes[error.index], refusal_of(error));
        names_a_row = true;
      }
      if (answer.reply.status.code == Code::ok && answer.reply.row_errors.empty()) {
        for (const std::size_t at : writes) tally_.is_settled[at] = true;
      } else if (!names_a_row && !failure_) {
        failure_ = std::move(answer);
      }
    }
  }

  Failure explain(const Answer& failed) {
    const Route& route = *failed.request.route;
    const Code code = failed.reply.status.code;
    // BigQuery says the same of a table that is gone, and of one that it has not heard of yet.
    if (code == Code::not_found || code == Code::permission_denied ||
        code == Code::invalid_argument) {
      if (Result<> confirmed = keeper_.confirm(route); !confirmed) {
        return Failure(std::move(confirmed).error());
      }
    }
    Error error = error_of(failed.reply.status, warehouse::changes_of(route.target));
    if (code == Code::resource_exhausted) {
      error.retry_after = quota_pause_ = std::clamp<Duration>(2 * quota_pause_, 1s, 32s);
    }
    return Failure(std::move(error));
  }

  Keeper& keeper_;
  Appends appends_;
  std::span<const Write> writes_;
  Tally tally_;
  std::optional<Answer> failure_;  ///< The first of this attempt.
  Duration quota_pause_{};
};

}  // namespace

std::unique_ptr<Writer> make_writer(Service& service, Keeper& keeper) {
  return std::make_unique<Lane>(service, keeper);
}

}  // namespace leafcutter::bigquery
