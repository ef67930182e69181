#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "bson/json_form.h"
#include "change/position.h"
#include "change/share.h"
#include "config/collection_rules.h"
#include "config/destinations.h"

/// The file, as typed values that have passed every check that needs no server.
namespace leafcutter {

struct KafkaSourceConfig {
  KafkaAccess access;
  std::vector<std::string> topics;  ///< Names, in which `*` matches any run of characters.
  Location topics_location;
  std::string group;
};

struct SourceConfig {
  std::optional<KafkaSourceConfig> kafka;  ///< Set for a worker, which has none of the rest.
  std::string uri;
  Location uri_location;
  /// Where a first run begins. Without either, it copies.
  bool starts_now = false;
  std::optional<Position> starts_at;
  Location start_location;
  std::int32_t batch = 5000;  ///< Events asked for at a time.
  bson::OwnedDocument match;  ///< For events on documents. Only logs may stand beside it.

  [[nodiscard]] bool copies() const { return !starts_now && !starts_at; }
};

enum class Deletes : std::uint8_t { hard, soft, ignore };
enum class OnDrop : std::uint8_t { mirror, keep };
enum class OnReject : std::uint8_t { park, stop };

struct Operations {
  bool insert = true;
  bool update = true;
  bool replace = true;
  bool remove = true;  ///< `delete` in the file.

  [[nodiscard]] bool all() const { return insert && update && replace && remove; }
};

struct BatchLimits {
  std::size_t documents = 5000;
  std::size_t bytes = 2 * mebibyte;
  Duration linger{0};
};

/// `row` is BigQuery's, and not for a file to choose.
enum class LogFormat : std::uint8_t { event, document, debezium, row };
enum class LogKey : std::uint8_t { document_key, id };
enum class Images : std::uint8_t { none, where_recorded, required };

struct LogConfig {
  LogFormat format = LogFormat::event;
  bson::JsonForm json = bson::JsonForm::plain;
  Images images = Images::none;
  bool is_keyed = false;  ///< Messages have a key and headers, as in Kafka.
  LogKey key = LogKey::document_key;
  bool tombstones = false;  ///< Only if it is keyed. Then it is swept, like a mirror.
  std::string server_name;  ///< What `debezium` gives as source.name.

  bool operator==(const LogConfig&) const = default;
};

enum class Role : std::uint8_t {
  mirror,       ///< Holds the latest state, and gets only the last change of each key.
  log,          ///< Gets every change, in order.
  invalidator,  ///< Only removes each key that changes. It is never copied, swept or verified.
};

struct SinkConfig {
  std::string name;
  Location location;
  SinkTypeConfig type;
  Role role = Role::mirror;
  LogConfig log;
  std::string target = "{db}.{collection}";  ///< With `{db}` and `{collection}` still in it.
  Location target_location;
  /// Which of the file's collections it takes, each with rules of its own. Empty: all.
  std::vector<CollectionRules> collections;
  Deletes deletes = Deletes::hard;
  OnDrop on_drop = OnDrop::mirror;
  OnReject on_reject = OnReject::park;
  Operations operations;
  bool adopt = false;
  BatchLimits batch;

  /// Whether the latest version of a document can be read back from it.
  [[nodiscard]] bool shows_documents() const {
    return role == Role::mirror || log.format == LogFormat::row;
  }
  /// Whether its targets bear marks, so that Sink::inspect tells their past.
  [[nodiscard]] bool has_marks() const { return shows_documents() || log.is_keyed; }
  [[nodiscard]] bool is_swept() const { return shows_documents() || log.tombstones; }
};

enum class StoreType : std::uint8_t { sqlite, mongodb, redis };

struct StateConfig {
  StoreType type = StoreType::sqlite;
  std::filesystem::path path;  ///< Of SQLite.
  std::string url;             ///< Of the others. It may hold a password.
  Location location;

  /// For messages.
  [[nodiscard]] std::string shown() const {
    if (type == StoreType::sqlite) return path.string();
    return type == StoreType::mongodb ? "MongoDB" : "Redis";
  }
};

struct Config {
  std::string name;
  SourceConfig source;
  std::vector<CollectionRules> collections;
  std::string hash_key;
  std::vector<SinkConfig> sinks;
  StateConfig state;
  std::size_t memory = 64 * mebibyte;
  Partition partition;  ///< From the command line.
};

}  // namespace leafcutter
