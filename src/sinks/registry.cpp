#include "sinks/registry.h"

#include "sinks/bigquery/bigquery_sink.h"
#include "sinks/elasticsearch/search_sink.h"
#include "sinks/jsonl/jsonl_sink.h"
#include "sinks/kafka/kafka_sink.h"
#include "sinks/mongodb/mongo_sink.h"
#include "sinks/redis/redis_sink.h"
#include "sinks/sqlite/sqlite_sink.h"
#include "sinks/webhook/webhook_sink.h"

namespace leafcutter {
namespace {

struct Factory {
  using Made = Result<std::unique_ptr<Sink>>;

  Made operator()(const MongoSinkConfig& settings) const { return make_mongo_sink(sink, settings); }
  Made operator()(const SqliteSinkConfig& settings) const {
    return make_sqlite_sink(sink, settings);
  }
  Made operator()(const SearchSinkConfig& settings) const {
    return make_search_sink(sink, settings);
  }
  Made operator()(const RedisSinkConfig& settings) const { return make_redis_sink(sink, settings); }
  Made operator()(const JsonLinesSinkConfig& settings) const {
    return make_jsonl_sink(sink, settings);
  }
  Made operator()(const WebhookSinkConfig& settings) const {
    return make_webhook_sink(sink, settings);
  }
  Made operator()(const KafkaSinkConfig& settings) const { return make_kafka_sink(sink, settings); }
  Made operator()(const BigQuerySinkConfig& settings) const {
    return make_bigquery_sink(sink, settings);
  }

  const SinkConfig& sink;
};

}  // namespace

Result<std::unique_ptr<Sink>> make_sink(const SinkConfig& sink) {
  return std::visit(Factory{sink}, sink.type);
}

}  // namespace leafcutter
