#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "clients/mongo_queries.h"
#include "config/config.h"
#include "sinks/inspections.h"

namespace leafcutter::mongo_sink {

/// A target as it was claimed.
struct Claimed {
  Namespace name;
  std::string uuid;
  bool has_collation = false;
  Share share;
};

/// What the parts of one MongoDB sink share. The plain members are set before any writer runs.
class Destination {
 public:
  Destination(const SinkConfig& sink, std::unique_ptr<mongo::Pool> servers)
      : settings(sink), pool(std::move(servers)) {}

  void add(const std::string& target, Claimed claimed) {
    const std::scoped_lock lock(mutex_);
    claimed_[target] = std::move(claimed);
  }
  [[nodiscard]] Claimed claimed(const std::string& target) const {
    const std::scoped_lock lock(mutex_);
    return claimed_.at(target);
  }
  [[nodiscard]] std::vector<Claimed> claimed_in(std::string_view database) const {
    const std::scoped_lock lock(mutex_);
    std::vector<Claimed> found;
    for (const auto& [target, each] : claimed_) {
      if (each.name.database == database) found.push_back(each);
    }
    return found;
  }
  [[nodiscard]] Holding holding() const { return {owner.holder, epoch}; }
  [[nodiscard]] bool has_transactions() const {
    return topology.kind != mongo::Topology::Kind::standalone;
  }
  [[nodiscard]] bool deletes_softly() const { return settings.deletes == Deletes::soft; }

  /// Sends a command outside any transaction, and waits until its effect is durable.
  [[nodiscard]] Result<mongo::Reply> change(mongo::Connection& connection,
                                            const std::string& database,
                                            bson::Builder& command) const {
    return connection.run_on_primary(
        database, command.document("writeConcern", pool->write_concern()).finish());
  }

  const SinkConfig& settings;
  const std::unique_ptr<mongo::Pool> pool;
  Owner owner;
  mongo::Topology topology;
  std::uint64_t epoch = 0;
  Inspections inspections;

 private:
  mutable std::mutex mutex_;
  std::map<std::string, Claimed> claimed_;
};

}  // namespace leafcutter::mongo_sink
