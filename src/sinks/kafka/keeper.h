#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "clients/kafka_marks.h"
#include "clients/kafka_producer.h"
#include "sinks/kafka/context.h"

namespace leafcutter::kafka {

/// A topic that is claimed.
struct Target {
  Description topic;
  std::int32_t spread = 0;  ///< How many partitions the keys go to.
  formats::KeyHabit habit;
};

/// Keeps a sink's marks and claims. Any thread may call it.
///
/// A claim is written before it is checked against the others, so that of two that race at least
/// one sees both. The later one then fences the earlier one's producer.
class Keeper {
 public:
  explicit Keeper(const Context& context) : context_(context), marks_(context.reader) {}

  /// Of the runs that have begun with this checkpoint.
  [[nodiscard]] Result<std::uint64_t> highest_epoch();
  [[nodiscard]] Result<std::vector<MarkedSource>> marked();
  [[nodiscard]] Result<TargetState> inspect(const Route& route);

  /// Comes before the fence, so that whoever is fenced can tell that it is superseded.
  [[nodiscard]] Result<> announce(std::uint64_t epoch);
  [[nodiscard]] Result<> claim(const Route& route);
  /// The transactional ids that claims have fenced.
  [[nodiscard]] std::set<std::string> fenced();

  /// Reads the marks and these topics afresh. Fails if the run is superseded, or a topic is no
  /// longer the one that was claimed. The others are returned as they are now.
  [[nodiscard]] Result<std::vector<Target>> review(const std::vector<std::string>& topics);
  /// The habit that holds once `to` has been proposed, which may be a neighbour's instead.
  [[nodiscard]] Result<formats::KeyHabit> settle(const Target& target, const formats::KeyHabit& to);

 private:
  struct Claimed {
    Target target;
    std::map<std::string, StoredClaim> claims;  ///< By the key of their mark.
  };

  [[nodiscard]] Result<> store(const std::vector<MarkRow>& rows);
  [[nodiscard]] Result<> check_rank(const StoredClaim& own) const;
  [[nodiscard]] Result<> succeed_earlier(const StoredClaim& own, bool fences);
  [[nodiscard]] Result<> check_unchanged(const std::string& name, const Description* topic) const;
  [[nodiscard]] Result<> review_one(Claimed& claimed, const Description& topic);

  const Context& context_;
  std::mutex mutex_;
  Marks marks_;
  std::unique_ptr<Producer> producer_;
  rd_kafka_topic_t* marks_handle_ = nullptr;
  StoredClaim run_;                               ///< Stands for the sink as a whole.
  std::map<std::string, std::string> topic_ids_;  ///< Of those that the engine takes for ours.
  std::map<std::string, Claimed> claimed_;
  std::set<std::string> fenced_;
};

}  // namespace leafcutter::kafka
