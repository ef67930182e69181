#pragma once

#include "sinks/mongodb/destination.h"

namespace leafcutter::mongo_sink {

/// One writer's session. Beginning a transaction aborts the one before and makes the server refuse
/// its late commands, so none is ever aborted by hand. On a standalone server each command stands
/// alone.
class Transactions {
 public:
  explicit Transactions(const Destination& destination)
      : destination_(destination), connection_(destination.pool->connect()) {}

  [[nodiscard]] Result<bson::OwnedDocument> session_id() { return connection_.session_id(); }

  [[nodiscard]] Result<> begin();
  [[nodiscard]] Result<mongo::Reply> write(const std::string& database, bson::Builder& command);
  [[nodiscard]] mongo::Queries queries(const Namespace& name);
  /// Returns once all is durable.
  [[nodiscard]] Result<> commit();

 private:
  [[nodiscard]] Result<mongo::Reply> send(const std::string& database, bson::Builder& command);

  const Destination& destination_;
  mongo::Connection connection_;
  mongo::ServerId server_ = 0;  ///< A transaction stays with one mongos.
  std::int64_t number_ = 0;
  bool has_started_ = false;
};

}  // namespace leafcutter::mongo_sink
