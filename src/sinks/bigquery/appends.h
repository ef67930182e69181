#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "clients/bigquery.h"
#include "rules/route.h"

namespace leafcutter::bigquery {

/// Rows for one table.
struct Request {
  const Route* route = nullptr;
  std::vector<std::size_t> writes;  ///< For each row, its place in the batch.
  std::string rows;                 ///< From append_row.
};

struct Answer {
  Request request;  ///< Without its rows.
  google_cloud::AppendReply reply;
  /// The connection had been left open by an earlier batch, and has ended without one more reply.
  bool is_from_idle_connection = false;
};

/// Requests on their way to BigQuery, over a connection that is opened when one is needed. One
/// thread at a time.
class Appends {
 public:
  explicit Appends(Service& service) : service_(service) {}

  /// Does not wait for the reply. If the connection has failed, the answers say so.
  [[nodiscard]] Result<> send(Request request);
  [[nodiscard]] std::size_t unanswered() const { return sent_.size(); }
  /// For the oldest request that has had none. It blocks.
  [[nodiscard]] Answer answer();
  [[nodiscard]] bool is_broken() const { return is_broken_; }

  /// Between batches. All requests must have had their answers.
  void rest();
  void close();

 private:
  [[nodiscard]] Duration patience() const;

  struct Sent {
    Request request;
    std::size_t bytes = 0;
  };

  Service& service_;
  std::unique_ptr<google_cloud::AppendStream> stream_;
  std::deque<Sent> sent_;
  std::size_t sent_bytes_ = 0;
  bool is_broken_ = false;
  bool has_rested_ = false;
};

}  // namespace leafcutter::bigquery
