#pragma once

#include "sinks/elasticsearch/fetch.h"

namespace leafcutter::search {

/// What the writers and the reader of one sink share.
struct Connection {
  Connection(const SinkConfig& settings, const SearchSinkConfig& own)
      : sink(settings), cluster(own), keeper(cluster, settings, own) {}

  const SinkConfig& sink;
  Cluster cluster;
  Keeper keeper;
  Claims claims{keeper};
  Fetcher fetcher{cluster};
};

}  // namespace leafcutter::search
