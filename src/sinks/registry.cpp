#include "sinks/registry.h"

#include "sinks/mongodb/mongo_sink.h"
#include "sinks/sqlite/sqlite_sink.h"

namespace leafcutter {
namespace {

struct Factory {
  using Made = Result<std::unique_ptr<Sink>>;

  Made operator()(const MongoSinkConfig& settings) const { return make_mongo_sink(sink, settings); }
  Made operator()(const SqliteSinkConfig& settings) const {
    return make_sqlite_sink(sink, settings);
  }

  const SinkConfig& sink;
};

}  // namespace

Result<std::unique_ptr<Sink>> make_sink(const SinkConfig& sink) {
  return std::visit(Factory{sink}, sink.type);
}

}  // namespace leafcutter
