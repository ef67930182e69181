#include "simulation/judge.h"

#include <algorithm>

namespace leafcutter::simulation {
namespace {

/// What one target should hold.
class Model {
 public:
  Model(const Site& site, const Destination& destination, Name name)
      : site_(site),
        destination_(destination),
        plan_(destination.plan),
        name_(name),
        table_(site.cluster.table(name)) {
    if (table_.names_borne[orders]) least_rank_ = site.scenario.least_rank;
    if (table_.names_borne[users] && plan_.filters_users) {
      least_rank_ = std::max<std::size_t>(least_rank_, 1);
    }
  }

  [[nodiscard]] bool filters() const { return least_rank_ > 0; }
  [[nodiscard]] bool passes(const Version& version) const { return version.rank >= least_rank_; }
  [[nodiscard]] const Row& row(Key key) const { return destination_.targets[name_].rows[key]; }

  [[nodiscard]] const ParkedKey* parked(Key key, bool as_doubt = false) const {
    return site_.state.find({plan_.name, name_, key, as_doubt});
  }

  [[nodiscard]] bool is_right(Key key) const {
    if (keeps_hidden_note(key)) return false;
    if (const Version* version = current(key); version != nullptr && version->rank >= least_rank_) {
      return row(key).is_live() && *row(key).document == after_rules(*version);
    }
    if (!row(key).is_live() || plan_.deletes == Deletes::ignore) return true;
    return plan_.on_drop == OnDrop::keep &&
           row(key).field("version") < site_.cluster.trace(name_).versions_when_vacated;
  }

  [[nodiscard]] bool cannot_be_written(Key key) const {
    const Version* version = current(key);
    if (version == nullptr) return false;
    if (version->is_poison && filters()) return true;
    return version->rank >= least_rank_ &&
           (version->is_unfit || destination_.is_slot_taken(name_, key, version->slot));
  }

  [[nodiscard]] std::string describe(Key key) const {
    return fmt::format("{}/{} is v{} in the source and v{}{} in {}", names[name_].collection, key,
                       table_.documents[key], row(key).document ? row(key).field("version") : 0,
                       row(key).is_deleted ? " (deleted)" : "", plan_.name);
  }

 private:
  /// Without a fence, a late write may bring a kept document back as it was. A log keeps its past.
  [[nodiscard]] bool keeps_hidden_note(Key key) const {
    return name_ == users && site_.scenario.hides_note && plan_.is_fenced() && row(key).document &&
           (*row(key).document)["note"];
  }

  [[nodiscard]] const Version* current(Key key) const {
    return table_.documents[key] == 0 ? nullptr : &site_.cluster.version(table_.documents[key]);
  }

  [[nodiscard]] bson::OwnedDocument after_rules(Version version) const {
    version.has_secret = false;
    version.has_note = !(site_.scenario.hides_note && table_.names_borne[users]);
    return version.encode();
  }

  const Site& site_;
  const Destination& destination_;
  const SinkPlan& plan_;
  Name name_;
  const Table& table_;
  std::size_t least_rank_ = 0;
};

template <class Visit>
void for_each_key(const Site& site, const Destination& destination, Visit visit) {
  for (Name name = 0; name < names.size(); ++name) {
    if (!site.scenario.watches(name)) continue;
    const Model model(site, destination, name);
    for (Key key = 0; key < key_count; ++key) visit(model, name, key);
  }
}

}  // namespace

void judge_checkpoint(Site& site, const Destination& destination) {
  const std::optional<Checkpoint> saved = site.checkpoint_of(destination);
  if (!saved) return;
  for_each_key(site, destination, [&](const Model& model, Name name, Key key) {
    const Cluster::Trace& trace = site.cluster.trace(name);
    if (std::max(trace.reshaped_at, trace.written_at[key]) >= saved->position.time) return;
    const auto state = saved->collections.find(names[name]);
    if (state != saved->collections.end() && !state->second.is_whole()) return;
    if (model.is_right(key) || model.parked(key) || model.parked(key, true)) return;
    site.world.fail("{}, whose checkpoint is at {}", model.describe(key),
                    saved->position.time.ticks);
  });
}

void judge_copy(Site& site, const Destination& destination) {
  for_each_key(site, destination, [&](const Model& model, Name /*name*/, Key key) {
    const ParkedKey* parked = model.parked(key);
    if (parked != nullptr && parked->why == Parking::repair) {
      site.world.fail("{}, and its repair is still due", model.describe(key));
    }
    if (parked == nullptr && !model.is_right(key)) site.world.fail("{}", model.describe(key));
  });
  for (Name name = 0; name < names.size(); ++name) {
    if (site.scenario.watches(name) && destination.targets[name].is_hidden) {
      site.world.fail("the new {} is never shown in {}", names[name].text(), destination.plan.name);
    }
    if (site.scenario.watches(name) && destination.plan.kind != SinkKind::committing &&
        !destination.plan.is_log() &&
        destination.targets[name].indexes < site.cluster.table(name).indexes) {
      site.world.fail("{} lacks an index in {}", names[name].text(), destination.plan.name);
    }
  }
}

void judge_rejects(Site& site, const Destination& destination) {
  for_each_key(site, destination, [&](const Model& model, Name /*name*/, Key key) {
    if (model.parked(key) && !model.cannot_be_written(key)) {
      site.world.fail("{}, and is parked without cause", model.describe(key));
    }
  });
}

void judge_events(Site& site, const Destination& destination, ClusterTime since) {
  const std::vector<OplogEntry>& oplog = site.cluster.oplog();
  for (std::size_t place = 0; place < oplog.size(); ++place) {
    const OplogEntry& entry = oplog[place];
    if (entry.version == 0 || entry.time <= since || !site.scenario.watches(entry.name) ||
        site.scenario.bad_document_odds != 0 || destination.events.contains(place)) {
      continue;
    }
    const Model model(site, destination, entry.name);
    const bool may_remove = model.filters() || entry.operation == Operation::remove;
    if (may_remove && destination.plan.deletes == Deletes::ignore) continue;
    if (entry.operation != Operation::insert || model.passes(site.cluster.version(entry.version))) {
      site.world.fail("{} has missed event {}", destination.plan.name, place);
    }
  }
}

void judge_last_versions(Site& site, const Destination& destination, ClusterTime since) {
  if (destination.plan.deletes == Deletes::hard || destination.plan.kind == SinkKind::unfenced) {
    return;
  }
  for_each_key(site, destination, [&](const Model& model, Name name, Key key) {
    const OplogEntry& last = site.cluster.trace(name).last_put[key];
    if (model.filters() || last.time <= since || last.operation == Operation::update ||
        site.cluster.version(last.version).is_unfit) {
      return;
    }
    if (!model.row(key).document || model.row(key).field("version") != last.version) {
      site.world.fail("{}, though its last version was v{}", model.describe(key), last.version);
    }
  });
}

}  // namespace leafcutter::simulation
