#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time.h"
#include "bson/view.h"
#include "change/position.h"
#include "config/config.h"
#include "rules/route.h"

/// What a log carries for one change, as BSON. docs/logs.md describes it.
namespace leafcutter::formats {

enum class Kind : std::uint8_t { insert, update, replace, remove, drop, rename, resync };

/// Where a change's document comes from.
enum class Provenance : std::uint8_t {
  exact,   ///< The event itself. Also for a change that has no document by nature.
  lookup,  ///< A later read: it may be newer than the event, or gone.
  copy,
};

/// All views, and all before the rules.
struct LogChange {
  /// Not always the event's own type: a document that left `where` is removed, and one that moved
  /// between shards is removed and then replaced, on the strength of one event.
  Kind kind = Kind::insert;
  bson::Value id;  ///< Missing for a drop, a rename and a resync.
  /// The server's. Empty for a resync, a copied document and a refresh, which is a replace or a
  /// remove.
  bson::Document event;
  /// Names the event and gives nothing away, unlike its resume token, which repeats its key.
  std::string_view order_key;
  std::optional<bson::Document> document;
  Provenance provenance = Provenance::exact;
  WallTime time;
  Stamp stamp;
  std::string_view reason;  ///< Of a resync.
};

/// Appends the message, after the route's rules, to `out` as one BSON document; or nothing, if the
/// format has none for this change. Halts if an image is required and missing.
[[nodiscard]] Result<> append_message(const LogChange& change, const Route& route,
                                      const LogConfig& log, std::string& out);

}  // namespace leafcutter::formats
