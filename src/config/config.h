#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/bytes.h"
#include "base/time.h"
#include "change/position.h"
#include "config/collection_rules.h"

/// The file, as typed values that have passed every check that needs no server.
namespace leafcutter {

struct SourceConfig {
  std::string uri;
  Location uri_location;
  /// Where a first run begins. Without either, it copies.
  bool starts_now = false;
  std::optional<Position> starts_at;
  Location start_location;
  std::int32_t batch = 5000;  ///< Events asked for at a time.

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

struct MongoSinkConfig {
  std::string uri;
  Location uri_location;
  bool indexes = true;
};

struct SqliteSinkConfig {
  std::filesystem::path path;
};

struct SinkConfig {
  std::string name;
  Location location;
  std::variant<MongoSinkConfig, SqliteSinkConfig> type;
  std::string target;  ///< With `{db}` and `{collection}` still in it.
  Location target_location;
  /// Which of the file's collections it takes, each with rules of its own. Empty: all.
  std::vector<CollectionRules> collections;
  Deletes deletes = Deletes::hard;
  OnDrop on_drop = OnDrop::mirror;
  OnReject on_reject = OnReject::park;
  Operations operations;
  bool adopt = false;
  BatchLimits batch;
};

struct Config {
  std::string name;
  SourceConfig source;
  std::vector<CollectionRules> collections;
  std::string hash_key;
  std::vector<SinkConfig> sinks;
  std::filesystem::path state;
  std::size_t memory = 64 * mebibyte;
};

}  // namespace leafcutter
