#pragma once

#include <string>
#include <vector>

#include "config/config.h"
#include "simulation/cluster.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

enum class SinkKind : std::uint8_t {
  fenced,      ///< Like a replica set: several writers, a transaction for each batch.
  committing,  ///< Like SQLite: one writer, and the checkpoint with the data.
  unfenced,    ///< Like a standalone server: a batch can land in part, or late.
  rebuilding,  ///< Like a search index: a resync builds a new one beside the one that is shown.
  file,        ///< A log that commits the checkpoint with its lines.
  webhook,     ///< A log that does not, and refuses some events.
  topic,      ///< A file with marks and tombstones, whose reader pays no heed to drops and resyncs.
  warehouse,  ///< Like BigQuery: a log with marks, whose rows land in any order, and a view of it.
};

struct SinkPlan {
  std::string name;
  SinkKind kind = SinkKind::fenced;
  Deletes deletes = Deletes::hard;
  OnDrop on_drop = OnDrop::mirror;
  BatchLimits batch;
  bool has_unique_index = false;
  bool filters_users = false;  ///< With a `where` of its own.
  bool is_in_file = true;

  [[nodiscard]] bool commits() const {
    return kind == SinkKind::committing || kind == SinkKind::file || kind == SinkKind::topic;
  }
  [[nodiscard]] bool is_log() const { return kind >= SinkKind::file; }
  [[nodiscard]] bool shows_documents() const { return !is_log() || kind == SinkKind::warehouse; }
  [[nodiscard]] bool is_fenced() const {
    return kind != SinkKind::unfenced && kind != SinkKind::warehouse;
  }
  [[nodiscard]] bool retains() const { return deletes != Deletes::hard || on_drop == OnDrop::keep; }
};

/// The file, and which troubles a schedule has. Each schedule has only some, since troubles mask
/// each other: above all, a resync mends whatever was lost before it.
struct Scenario {
  /// One without anything that calls for a resync.
  [[nodiscard]] static Scenario plain(Dice& dice);
  /// One with some of those things.
  [[nodiscard]] static Scenario turbulent(Dice& dice);

  [[nodiscard]] Config config() const;
  [[nodiscard]] bool watches(Name name) const {
    return name != unwatched && (name != extra || watches_extra);
  }
  [[nodiscard]] bool is_plain() const { return !reshapes && !forgets && !reconfigures && !meddles; }

  std::vector<SinkPlan> sinks;
  std::size_t memory = mebibyte;
  std::int32_t events_per_batch = 1000;
  std::size_t least_rank = 0;  ///< Of orders; 0 for no `where`.
  bool hides_note = false;     ///< Of users.
  bool watches_extra = false;

  bool is_sharded = false;
  Odds odds;
  std::size_t write_odds = 4;
  std::size_t late_arrival_odds = 40;
  std::size_t bad_document_odds = 0;
  std::size_t most_padding = 0;
  Key written_keys = key_count;  ///< The others are left alone after the start.

  bool reshapes = false;      ///< Drops, renames and resharding.
  bool forgets = false;       ///< The oplog rolls over, and the state is lost.
  bool reconfigures = false;  ///< Rules, collections and sinks change.
  bool meddles = false;       ///< Targets are damaged, and resyncs asked for.
};

}  // namespace leafcutter::simulation
