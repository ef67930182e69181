#include "sinks/kafka/key_reader.h"

#include "sources/kafka_source.h"

namespace leafcutter::kafka {

Result<KeyPage> KeyReader::keys(const Route& route, const std::string& from, std::size_t limit,
                                Listing /*listing*/) {
  // Short, so that a stop does not wait for a large topic.
  constexpr Duration slice{1000};
  const std::scoped_lock guard(mutex_);
  if (!indexed_ || indexed_->topic != route.target) LC_TRY(open(route.target));
  if (!indexed_) return KeyPage();
  Result<KeyPage> page = [&]() -> Result<KeyPage> {
    if (from.empty() || !indexed_->is_current) {
      LC_TRY(await_transactions(context_.reader, indexed_->parts));
      LC_ASSIGN(indexed_->is_current, indexed_->index->catch_up(slice));
      if (!indexed_->is_current) return KeyPage{.next = from};
    }
    return indexed_->index->live_keys(from, limit);
  }();
  if (page && page->next) return page;
  if (page) {
    indexed_.reset();
    return page;
  }
  const auto topic = describe_topic(context_.reader, route.target);
  if (!topic || *topic) return page;
  indexed_.reset();
  return Context::start_over("the Kafka topic " + route.target + " was deleted");
}

Result<> KeyReader::open(const std::string& name) {
  indexed_.reset();
  auto made = std::make_unique<Indexed>(name);
  LC_ASSIGN(made->topics, open_topics(context_.own.access, {name}));
  LC_ASSIGN(const std::vector<Topic> found, made->topics->list());
  if (found.empty() || !found.front().mark) return {};
  made->parts = Description{.name = name, .partitions = found.front().partitions}.parts();
  LC_ASSIGN(made->index, made->topics->index(found.front()));
  indexed_ = std::move(made);
  return {};
}

}  // namespace leafcutter::kafka
