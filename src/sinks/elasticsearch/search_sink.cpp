#include "sinks/elasticsearch/search_sink.h"

namespace leafcutter {

Result<std::unique_ptr<Sink>> make_search_sink(const SinkConfig& /*sink*/,
                                               const SearchSinkConfig& /*own*/) {
  return halt("this version has no elasticsearch sink");
}

}  // namespace leafcutter
