#include "sources/change_stream.h"

#include <future>

#include "base/log.h"
#include "bson/builder.h"
#include "clients/mongo_errors.h"
#include "clients/mongo_queries.h"
#include "sources/event_assembler.h"

namespace leafcutter {
namespace {

using bson::Builder;

/// A client with a longer timeout than the others.
struct PatientClient {
  std::unique_ptr<mongo::Pool> pool;
  MemberChoice members{pool->read_preference()};
};

class MongoChangeStream final : public ChangeStream {
 public:
  MongoChangeStream(const StreamOrigin& origin, ClusterTime time)
      : origin_(origin), connection_(origin.pool.connect()), events_(time) {}
  ~MongoChangeStream() override { close(); }
  MongoChangeStream(const MongoChangeStream&) = delete;
  MongoChangeStream& operator=(const MongoChangeStream&) = delete;

  Result<EventBatch> read(std::size_t limit, Duration wait) override {
    if (!ahead_.valid()) LC_TRY(choose_member());
    if (reads_singly_) limit = 1;
    const bool is_opening = cursor_ == 0;
    const Instant began = now();
    auto reply = ahead_.valid() ? ahead_.get() : is_opening ? open(limit) : get_more(limit, wait);
    if (!reply) return recover(std::move(reply).error(), now() - began);
    // 0 after an invalidate; the next read goes on behind it.
    cursor_ = (*reply)["cursor"]["id"].as_integer();
    cursor_name_ = Namespace::parse((*reply)["cursor"]["ns"].as_string());
    // A caller that was slow to ask is short of memory, and would only hold more.
    if (began - answered_at_ < Duration(10) && is_worth_reading_ahead(*reply)) {
      ahead_ = std::async(std::launch::async, [=, this] { return get_more(limit, wait); });
    }
    LC_ASSIGN(EventBatch batch, unpack(*reply, is_opening));
    if (omits_documents_ && !batch.events.empty()) {
      omits_documents_ = reads_singly_ = false;
      close();
    }
    if (patient_ && !is_opening && batch.events.empty()) use_timeout_factor(1);
    origin_.partition.narrow(batch);
    answered_at_ = now();
    return batch;
  }

 private:
  static Instant now() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

  Result<> choose_member() {
    LC_ASSIGN(const mongo::ServerId best,
              (patient_ ? patient_->members : origin_.members).choose(connection_));
    if (best == server_) return {};
    if (server_ != 0) log::info("source: reading from another member");
    close();
    server_ = best;
    return {};
  }

  /// Behind a backlog the server's one cursor is the limit, so it should not wait while we unpack.
  bool is_worth_reading_ahead(const mongo::Reply& reply) {
    const std::size_t bytes = reply.body.bytes().size();
    // A reply above its aim is to be followed by a smaller request.
    return bytes > origin_.reply_bytes / 8 && bytes <= origin_.reply_bytes && cursor_ != 0 &&
           !patient_ && !omits_documents_ && !reads_singly_ &&
           origin_.members.choose(connection_) == server_;
  }

  Result<mongo::Reply> open(std::size_t limit) {
    events_.drop_fragments();
    Builder start;
    if (resume_token_.empty()) {
      start.timestamp("startAtOperationTime", events_.time().ticks);
    } else {
      start.document("startAfter", resume_token_.view());
    }
    Builder command = origin_.scope.begin_command(start.finish().view());
    if (omits_documents_) {
      command.open("").open("$project").int32("fullDocument", 0).int32("updateDescription", 0);
      command.int32("fullDocumentBeforeChange", 0).close().close();
    }
    if (splits_) command.open("").open("$changeStreamSplitLargeEvent").close().close();
    command.close().open("cursor").int64("batchSize", static_cast<std::int64_t>(limit)).close();
    // Else a member that lags would answer that there is nothing more at this time.
    command.open("readConcern").text("level", "majority");
    command.timestamp("afterClusterTime", events_.time().ticks);
    return connection_.read(server_, origin_.scope.database(), command.finish());
  }

  Result<mongo::Reply> get_more(std::size_t limit, Duration wait) {
    Builder command;
    command.int64("getMore", cursor_).text("collection", cursor_name_.collection);
    command.int64("batchSize", static_cast<std::int64_t>(limit));
    command.int64("maxTimeMS", std::min(wait, origin_.pool.timeout() / 2).count());
    return connection_.read(server_, cursor_name_.database, command.finish());
  }

  Result<EventBatch> unpack(const mongo::Reply& reply, bool is_first) {
    const bson::Value cursor = reply["cursor"];
    const bson::Document token = cursor["postBatchResumeToken"].as_document();
    const std::optional<Position> end = Position::from_token(token["_data"].as_string());
    if (!end) return halt("the server gives no resume token that Leafcutter can read");

    EventBatch batch{.buffers = {{reply.owner}, reply.body.bytes().size()}};
    const bson::Document raw_events = cursor[is_first ? "firstBatch" : "nextBatch"].as_document();
    events_.unpack(raw_events, end->time, batch);
    // A mongos may still be holding back one shard's event at the very time that it reports.
    batch.end.settled = !origin_.is_sharded && raw_events.empty() && !is_first &&
                        !events_.is_within_event() && batch.end.time == end->time;
    if (!events_.is_within_event()) resume_token_ = bson::OwnedDocument(token);
    return batch;
  }

  Result<EventBatch> recover(Error error, Duration waited) {
    cursor_ = 0;
    if (error.code == mongo::code::object_too_large && !omits_documents_) {
      // For a mirror the event's key is enough: the document is looked up. A log needs the whole,
      // and if one field is too large to split, no other event may go short for it.
      omits_documents_ = !origin_.feeds_logs || reads_singly_;
      reads_singly_ = splits_;
      splits_ = origin_.feeds_logs;
      return EventBatch();
    }
    if (error.code == mongo::code::stream_fatal && !resume_token_.empty()) {
      resume_token_ = {};
      error.remedy = Remedy::retry;
    }
    // A server answers only once it has found an event or the oplog's end, which after a long stop
    // can take longer than any one timeout.
    const Duration timeout = origin_.pool.timeout() * timeout_factor_;
    if (error.code == mongo::code::socket_timeout && waited >= timeout &&
        timeout < std::chrono::hours(1) && is_scanning()) {
      use_timeout_factor(2 * timeout_factor_);
    }
    return mongo::halting_on_reject(Result<EventBatch>(Failure(std::move(error))));
  }

  /// Whether the server is busy with the stream, rather than out of reach.
  bool is_scanning() {
    return connection_.read(server_, "admin", Builder().int32("ping", 1).finish()).has_value();
  }

  void use_timeout_factor(int factor) {
    std::unique_ptr<PatientClient> next;
    if (factor > 1) {
      auto pool = mongo::Pool::open(origin_.settings.uri, origin_.settings.uri_location, factor);
      if (!pool) return;
      next = std::make_unique<PatientClient>(*std::move(pool));
    }
    close();
    connection_ = (next ? *next->pool : origin_.pool).connect();
    patient_ = std::move(next);
    timeout_factor_ = factor;
    server_ = 0;
  }

  void close() {
    if (ahead_.valid()) ahead_.wait();
    if (cursor_ != 0)
      mongo::close_cursor(connection_, server_, cursor_name_, std::exchange(cursor_, 0));
  }

  StreamOrigin origin_;
  std::unique_ptr<PatientClient> patient_;
  int timeout_factor_ = 1;
  mongo::Connection connection_;
  mongo::ServerId server_ = 0;
  std::int64_t cursor_ = 0;
  Namespace cursor_name_;
  EventAssembler events_;
  bson::OwnedDocument resume_token_;
  bool splits_ = false;  ///< Only once it is needed, since not every server can.
  bool reads_singly_ = false;
  bool omits_documents_ = false;
  Instant answered_at_;
  /// While it is valid, nothing else may use the connection.
  std::future<Result<mongo::Reply>> ahead_;
};

}  // namespace

std::unique_ptr<ChangeStream> open_change_stream(const StreamOrigin& origin, ClusterTime time) {
  return std::make_unique<MongoChangeStream>(origin, time);
}

}  // namespace leafcutter
