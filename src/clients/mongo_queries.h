#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bson/builder.h"
#include "clients/mongo.h"
#include "ports/source.h"

/// The questions that are put to sources and targets alike.
namespace leafcutter::mongo {

struct Topology {
  enum class Kind : std::uint8_t { standalone, replica_set, sharded };

  Kind kind = Kind::standalone;
  std::string id;  ///< Of a replica set, for life; of a standalone server, until it restarts.
};

[[nodiscard]] Result<Topology> identify(Connection& connection);

/// For a cluster. Needs `find` on config.version.
[[nodiscard]] Result<std::string> cluster_id(Connection& connection);

[[nodiscard]] Result<std::vector<std::string>> list_databases(Connection& connection);

/// Only the one named `only`, unless that is empty.
[[nodiscard]] Result<std::vector<Collection>> list_collections(Connection& connection,
                                                               const std::string& database,
                                                               const std::string& only = {});

/// Every document of a cursor on the primary, for answers that are small.
[[nodiscard]] Result<std::vector<bson::OwnedDocument>> read_all(Connection& connection,
                                                                const std::string& database,
                                                                const bson::OwnedDocument& command);

/// Queries on one collection that are answered in one reply.
struct Queries {
  /// Finishes a command with what the caller's situation needs, and sends it.
  using Send = std::function<Result<Reply>(bson::Builder& command)>;

  std::string collection;
  Send send;
  std::function<void(std::int64_t cursor)> close_cursor;
  bson::Document projection;  ///< Empty: whole documents.
  bson::Document filter;      ///< An `$expr`, with which scan() may leave documents out.

  [[nodiscard]] Result<Documents> find_by_ids(std::span<const bson::Value> ids) const;
  /// See Source::scan.
  [[nodiscard]] Result<Documents> scan(const KeyRange& range, std::size_t limit) const;
  /// The key that follows the first `count` of `range`. Missing if there is none.
  [[nodiscard]] Result<bson::OwnedValue> key_after(const KeyRange& range, std::size_t count) const;
  /// The first batch of a `find` or an `aggregate`, which gives at most `most` documents.
  [[nodiscard]] Result<Documents> first_batch(bson::Builder& command, std::size_t most) const;
};

void close_cursor(Connection& connection, ServerId server, const Namespace& name,
                  std::int64_t cursor);

/// Adds `_id: {$in: ids}`.
void append_id_filter(bson::Builder& filter, std::span<const bson::Value> ids);

[[nodiscard]] bson::Document only_ids();

inline constexpr std::uint8_t uuid_subtype = 4;

}  // namespace leafcutter::mongo
