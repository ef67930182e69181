#include "sinks/mongodb/transaction.h"

namespace leafcutter::mongo_sink {

Result<> Transactions::begin() {
  LC_ASSIGN(server_, connection_.select_primary());
  ++number_;
  has_started_ = false;
  return {};
}

Result<mongo::Reply> Transactions::write(const std::string& database, bson::Builder& command) {
  if (!destination_.has_transactions())
    command.document("writeConcern", destination_.pool->write_concern());
  return send(database, command);
}

mongo::Queries Transactions::queries(const Namespace& name) {
  return {.collection = name.collection,
          .send = [this, name](bson::Builder& command) { return send(name.database, command); },
          .close_cursor =
              [this, name](std::int64_t cursor) {
                // A transaction's cursors end with it.
                if (!destination_.has_transactions())
                  mongo::close_cursor(connection_, server_, name, cursor);
              }};
}

Result<> Transactions::commit() {
  if (!destination_.has_transactions()) return {};
  bson::Builder command;
  command.int32("commitTransaction", 1)
      .document("writeConcern", destination_.pool->write_concern());
  LC_TRY(send("admin", command));
  return {};
}

Result<mongo::Reply> Transactions::send(const std::string& database, bson::Builder& command) {
  if (destination_.has_transactions()) {
    command.int64("txnNumber", number_).boolean("autocommit", false);
    if (!std::exchange(has_started_, true)) command.boolean("startTransaction", true);
  }
  return connection_.run(server_, database, command.finish());
}

}  // namespace leafcutter::mongo_sink
