#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "change/checkpoint.h"
#include "config/config.h"
#include "engine/change.h"
#include "ports/source.h"

/// What a collection needs after each thing that can happen to it. Start-up and the running engine
/// decide by the same rules.
namespace leafcutter {

inline constexpr const char* lost_history_reason =
    "the oplog no longer reaches back to its checkpoint";

/// Whether the file's patterns match the name, whichever sinks take it.
[[nodiscard]] bool is_watched(const Config& config, const Namespace& name);

/// Whether the sink deletes, hard or soft, a document that the source no longer has.
[[nodiscard]] bool takes_deletes(const SinkConfig& sink);

[[nodiscard]] Result<BindingRef> make_binding(const Config& config, std::size_t sink,
                                              const Namespace& name, const std::string& uuid,
                                              ClusterTime since, const Lineage& lineage);

/// The stream alone brings all that the target needs.
[[nodiscard]] CollectionState following(const Binding& binding);

/// The target is empty.
[[nodiscard]] CollectionState first_copy(const Binding& binding);

/// The target may hold anything.
[[nodiscard]] CollectionState resync(const Binding& binding, std::string_view reason);

/// A log is told of the drop itself, and only one with tombstones needs more.
[[nodiscard]] CollectionState dropped_from_log(const Binding& binding, std::string_view reason);

/// Adds to a fresh `state` what it inherits from `before`, which is null if the target's past is
/// not known: the history of its rules, and the redaction that changed rules call for.
[[nodiscard]] CollectionState inherit(CollectionState state, const CollectionState* before,
                                      const SinkConfig& sink, const Binding& binding);

/// Tells the operator of a resync, and why it starts.
void announce(const SinkConfig& sink, const Binding& binding, const CollectionState& state);

/// Nothing if the collection is gone, so that its collation is not known.
[[nodiscard]] inline std::optional<bson::Document> collation_of(
    const std::optional<Collection>& collection) {
  return collection ? std::optional(collection->collation.view()) : std::nullopt;
}

/// Keeps two collections off one target, across all sinks. Any thread may call it.
class Addresses {
 public:
  [[nodiscard]] Result<> reserve(const std::string& address, const SinkConfig& sink,
                                 const Route& route);

 private:
  std::mutex mutex_;
  std::map<std::string, std::string> users_;
};

}  // namespace leafcutter
