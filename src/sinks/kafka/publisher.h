#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sinks/kafka/book.h"
#include "sinks/kafka/sender.h"

namespace leafcutter::kafka {

/// Commits each batch and its checkpoint as one transaction. Used by one thread at a time.
///
/// A batch that comes again after an error goes on where it was, also inside its commit, so nothing
/// is sent twice. If the transaction cannot go on, the sink starts over, and the checkpoint in
/// Kafka tells whether it has landed.
class Publisher {
 public:
  Publisher(const Context& context, Keeper& keeper, Book& book, std::unique_ptr<Producer> producer,
            std::string transactional_id);

  /// With rejects and a checkpoint, the transaction stays open for the empty batch that brings the
  /// checkpoint again. Else a crash while the rejects are being parked would repeat the others.
  [[nodiscard]] Result<std::vector<Reject>> write(const Batch& batch);

 private:
  /// Of the last batch that had writes.
  struct Progress {
    std::uint64_t fingerprint = 0;
    std::size_t next = 0;
    std::vector<Reject> rejects;
  };

  [[nodiscard]] Result<> attempt(const Batch& batch);
  [[nodiscard]] Error diagnose(Error error);

  Book& book_;
  std::unique_ptr<Producer> producer_;
  std::string transactional_id_;
  Sender sender_;
  std::optional<Progress> progress_;
};

}  // namespace leafcutter::kafka
