#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "clients/kafka.h"
#include "ports/topics.h"

/// Questions to the cluster, through any client and from any thread.
namespace leafcutter::kafka {

struct Description {
  std::string name;
  std::string id;
  std::int32_t partitions = 0;
  bool is_compacted = false;  ///< And never cut by age or size.
  Duration tombstone_life{};
  std::size_t max_message_bytes = 0;

  [[nodiscard]] std::vector<Part> parts() const;
};

/// A bare description has only the name, the id and the partitions, and costs far less.
enum class Detail : std::uint8_t { bare, with_settings };

enum class Edge : std::uint8_t {
  start,
  committed,  ///< Where a reader stops: at the first transaction that is open, if there is one.
  end,
};

[[nodiscard]] Result<std::string> cluster_id(const Client& client);

/// All that this user may see.
[[nodiscard]] Result<std::vector<std::string>> topic_names(const Client& client);

/// Leaves out those that do not exist.
[[nodiscard]] Result<std::vector<Description>> describe_topics(
    const Client& client, std::span<const std::string> names,
    Detail detail = Detail::with_settings);
[[nodiscard]] Result<std::optional<Description>> describe_topic(const Client& client,
                                                                const std::string& name);

/// Creates it unless it exists, and then waits until its partitions answer.
[[nodiscard]] Result<Description> ensure_topic(const Client& client, const std::string& name,
                                               const NewTopics& settings);

[[nodiscard]] Result<Offsets> list_offsets(const Client& client, std::span<const Part> parts,
                                           Edge edge);

/// Waits until readers see the outcome of each transaction that has written to these so far. That
/// takes a moment also for one whose commit has returned.
[[nodiscard]] Result<> await_transactions(const Client& client, std::span<const Part> parts);

}  // namespace leafcutter::kafka
