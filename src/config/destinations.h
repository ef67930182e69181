#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/time.h"
#include "config/collection_rules.h"

/// The keys that each type of sink has of its own.
namespace leafcutter {

/// Empty paths: the system's authorities, and no certificate of our own.
struct TlsConfig {
  std::filesystem::path ca_file;
  std::filesystem::path cert_file;
  std::filesystem::path key_file;
};

struct AwsSigning {
  std::string region;
  std::string service;
  std::string access_key_id;
  std::string secret_access_key;
  std::string session_token;
};

/// How an HTTP sink is let in. At most one of `user`, `api_key` and `aws` is set.
struct HttpAccess {
  std::string user;
  std::string password;
  std::string api_key;
  std::optional<AwsSigning> aws;
  TlsConfig tls;
  Duration timeout = std::chrono::seconds(30);  ///< For one request.
};

struct MongoSinkConfig {
  std::string uri;
  Location uri_location;
  bool indexes = true;
};

struct SqliteSinkConfig {
  std::filesystem::path path;
};

struct SearchSinkConfig {
  std::vector<std::string> urls;  ///< Nodes of one cluster.
  Location url_location;
  HttpAccess access;
  std::string mappings = "{}";  ///< JSON.
  std::string settings = "{}";
};

enum class RedisMode : std::uint8_t { set, invalidate };

struct RedisSinkConfig {
  std::string url;
  Location url_location;
  TlsConfig tls;
  RedisMode mode = RedisMode::set;
  std::optional<Duration> ttl;
};

struct JsonLinesSinkConfig {
  std::filesystem::path path;  ///< Empty: standard output.
};

struct WebhookSinkConfig {
  std::string url;
  Location url_location;
  HttpAccess access;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string signing_key;  ///< The bytes that `secret` stands for. Empty: unsigned.
};

struct KafkaAccess {
  std::string brokers;  ///< HOST:PORT, joined by commas.
  Location location;
  std::map<std::string, std::string> properties;  ///< librdkafka's. They may hold secrets.
};

/// For the topics that a sink creates. Nothing: the brokers' default.
struct NewTopics {
  std::optional<std::int32_t> partitions;
  std::optional<std::int32_t> replicas;
  std::map<std::string, std::string> config;
};

struct KafkaSinkConfig {
  KafkaAccess access;
  NewTopics new_topics;
};

/// An emulator, which is reached without TLS and without credentials.
struct BigQueryEndpoint {
  std::string rest;  ///< HOST:PORT, both.
  std::string grpc;
};

struct BigQuerySinkConfig {
  std::string project;
  std::string dataset;
  std::string location;               ///< For a dataset that is created. Empty: Google's default.
  std::filesystem::path credentials;  ///< Empty: Google's defaults, unless there is an endpoint.
  Location credentials_location;
  std::optional<BigQueryEndpoint> endpoint;
  Duration timeout = std::chrono::seconds(30);  ///< For one request.
};

using SinkTypeConfig =
    std::variant<MongoSinkConfig, SqliteSinkConfig, SearchSinkConfig, RedisSinkConfig,
                 JsonLinesSinkConfig, WebhookSinkConfig, KafkaSinkConfig, BigQuerySinkConfig>;

}  // namespace leafcutter
