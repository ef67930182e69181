#pragma once

#include <span>
#include <string>
#include <vector>

#include "sinks/redis/ledger.h"
#include "sinks/redis/removals.h"

namespace leafcutter::redis {

/// Turns writes into the commands of a transaction. Used by one thread at a time.
class BatchEncoder {
 public:
  BatchEncoder(Server& server, Deletes deletes, std::optional<Duration> ttl);

  /// `marks` hold the target of each write.
  [[nodiscard]] Result<> encode(std::span<const Write> writes, const Marks& marks,
                                Transaction& transaction);

 private:
  struct Keyed {
    const Write* write;
    bson::KeyType bare;
  };

  void sort(std::span<const Write> writes, const Marks& marks, Marks& changed);
  void put(std::span<const Keyed> puts, Commands& commands);
  [[nodiscard]] Result<> amend(Commands& commands);

  Server& server_;
  Deletes deletes_;
  std::string ttl_ms_;  ///< Empty: none.

  std::vector<Keyed> puts_;
  std::vector<const Write*> amendments_;
  std::vector<std::string> amended_keys_;
  Removals removals_;
  std::string key_;
  std::string value_;
};

}  // namespace leafcutter::redis
