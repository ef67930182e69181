#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/activity.h"
#include "engine/change.h"
#include "engine/ledger.h"
#include "engine/resync.h"
#include "engine/wiring.h"

namespace leafcutter {

/// Which source collection stands behind each name for one sink, as of the stream's position. It
/// follows creates, drops and renames, enters the work that they cause, and claims new targets.
class Targets {
 public:
  Targets(const Wiring& wiring, std::size_t index, Sink& sink,
          const std::vector<BindingRef>& claimed, Ledger& ledger, Addresses& addresses,
          bool source_is_sharded, const GiveUp& give_up);

  /// Null for a name that the sink does not have.
  [[nodiscard]] BindingRef find(const Namespace& name) const;
  /// For an event on a document; null if the sink does not take it.
  [[nodiscard]] const BindingRef& for_event(const Event& event);
  /// For an event on a collection or a database.
  void follow(const Event& event);
  /// Takes on former names that were found out elsewhere.
  void learn(const std::string& uuid, std::span<const Namespace> names);

  void start_resync(const Namespace& name, std::string_view reason);
  /// A read found that the source no longer has this collection under its name.
  void suspect(const BindingRef& binding, bool missed_changes);

  /// While false, nothing may be written and the ledger may not be saved: what a target needs is
  /// known only once it has been inspected.
  [[nodiscard]] bool are_claimed() const { return unclaimed_.empty(); }
  [[nodiscard]] bool is_busy() const { return claiming_.is_busy() || inquiring_.is_busy(); }
  /// Rises each time that the source gains an index.
  [[nodiscard]] std::uint64_t index_events() const { return index_events_; }
  /// `position` is that of the last event routed.
  void pump(const Position& position);

 private:
  struct Unclaimed {
    BindingRef binding;
    bool is_new;
  };

  /// What has become of a name, for when no event will say, as after a resharding.
  struct Inquiry {
    BindingRef binding;
    std::optional<ClusterTime> answered_at;
    std::string uuid;
  };

  [[nodiscard]] BindingRef bind(const Namespace& name, const std::string& uuid);
  void replace(const Namespace& name, const std::string& uuid);
  void inherit_former_names(const Namespace& name, const std::string& uuid);
  void created(const Namespace& name, const std::string& uuid);
  void dropped(const Namespace& name);
  void renamed(const Namespace& from, const Namespace& to, const std::string& uuid);
  void start_over(const Binding& binding, CollectionState state);
  void claim_next();
  void pursue_inquiry(const Position& position);

  const Wiring& wiring_;
  std::size_t index_;
  Sink& sink_;
  const SinkConfig& settings_;
  Ledger& ledger_;
  Addresses& addresses_;
  bool source_is_sharded_;
  GiveUp give_up_;
  Activity claiming_;
  Activity inquiring_;
  std::unordered_map<std::string, BindingRef> bindings_;  ///< Null for names that it does not take.
  std::deque<Unclaimed> unclaimed_;
  std::deque<Inquiry> inquiries_;
  std::string key_;
  ClusterTime now_;  ///< Of what is being handled.
  std::uint64_t index_events_ = 0;
};

}  // namespace leafcutter
