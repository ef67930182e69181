#include "sinks/redis/redis_sink.h"

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_redis_sink(const SinkConfig& /*sink*/,
                                              const RedisSinkConfig& /*own*/) {
  return halt("this version has no redis sink");
}

}  // namespace leafcutter
