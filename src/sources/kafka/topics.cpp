#include <fnmatch.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "clients/kafka_admin.h"
#include "clients/kafka_marks.h"
#include "clients/kafka_table.h"
#include "sources/kafka/cursor.h"
#include "sources/kafka/topic_index.h"
#include "sources/kafka_source.h"

namespace leafcutter {
namespace {

constexpr std::size_t settings_per_turn = 32;

bool matches(const std::string& pattern, const std::string& name) {
  // Kafka's own topics start with two underscores.
  const bool is_reserved =
      name.starts_with(kafka::own_prefix) || (name.starts_with("__") && !pattern.starts_with("__"));
  // No other character that means something to fnmatch is legal in a name.
  return !is_reserved && ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

class KafkaTopics final : public Topics {
 public:
  KafkaTopics(KafkaAccess access, std::vector<std::string> patterns,
              std::shared_ptr<const kafka::Client> client)
      : access_(std::move(access)),
        patterns_(std::move(patterns)),
        client_(std::move(client)),
        marks_(*client_) {}

  Result<std::vector<Topic>> list() override {
    LC_ASSIGN(const std::vector<std::string> names, matching_names());
    const std::scoped_lock lock(mutex_);
    LC_TRY(describe(names));
    LC_TRY(marks_.refresh());
    std::vector<Topic> topics;
    for (const auto& [name, each] : described_) {
      LC_ASSIGN(const std::vector<kafka::StoredMark> marks, marks_.of(each));
      topics.push_back({name, each.id, each.partitions, each.is_compacted, each.tombstone_life,
                        marks.empty() ? std::nullopt : std::optional(marks.front().mark),
                        marks.empty() ? each.partitions : marks.front().partitions});
    }
    return topics;
  }

  Result<std::int64_t> marks_version() override {
    if (!has_marks_topic_) {
      LC_ASSIGN(const auto topic, kafka::describe_topic(*client_, kafka::marks_topic));
      if (!topic) return -1;
    }
    const Part part{kafka::marks_topic, 0};
    Result<Offsets> end = kafka::list_offsets(*client_, {&part, 1}, kafka::Edge::end);
    has_marks_topic_ = end.has_value();
    return std::move(end).transform([&](const Offsets& offsets) { return offsets.at(part); });
  }

  Result<Offsets> ends(std::span<const Topic> topics) override {
    std::vector<Part> parts;
    for (const Topic& topic : topics) {
      for (std::int32_t number = 0; number < topic.partitions; ++number) {
        parts.push_back({topic.name, number});
      }
    }
    // Not Edge::committed, which stops short of all that was committed behind an open transaction.
    return kafka::list_offsets(*client_, parts, kafka::Edge::end);
  }

  Result<std::unique_ptr<Cursor>> open(const Offsets& from) override {
    return KafkaCursor::open(access_, from);
  }

  Result<std::unique_ptr<TopicIndex>> index(const Topic& topic) override {
    if (!topic.mark) return halt("topic " + topic.name + " bears no mark");
    return make_topic_index(access_, client_, topic);
  }

 private:
  Result<std::vector<std::string>> matching_names() const {
    std::set<std::string> names;
    std::vector<std::string> globs;
    for (const std::string& pattern : patterns_) {
      if (pattern.contains('*')) {
        globs.push_back(pattern);
      } else {
        names.insert(pattern);
      }
    }
    if (!globs.empty()) {
      LC_ASSIGN(const std::vector<std::string> all, kafka::topic_names(*client_));
      for (const std::string& name : all) {
        const auto takes_it = [&](const std::string& glob) { return matches(glob, name); };
        if (std::ranges::any_of(globs, takes_it)) names.insert(name);
      }
    }
    return std::vector(names.begin(), names.end());
  }

  /// Settings are dear to ask for, so known topics take turns.
  Result<> describe(const std::vector<std::string>& names) {
    LC_ASSIGN(const std::vector<kafka::Description> present,
              kafka::describe_topics(*client_, names, kafka::Detail::bare));
    std::map<std::string, kafka::Description> described;
    std::vector<std::string> wanted;
    for (std::size_t at = 0; at < present.size(); ++at) {
      const kafka::Description& topic = present[(turn_ + at) % present.size()];
      const auto known = described_.find(topic.name);
      if (at < settings_per_turn || known == described_.end() || known->second.id != topic.id ||
          known->second.partitions != topic.partitions) {
        wanted.push_back(topic.name);
      } else {
        described.insert(*known);
      }
    }
    LC_ASSIGN(const std::vector<kafka::Description> fresh,
              kafka::describe_topics(*client_, wanted));
    for (const kafka::Description& topic : fresh) described[topic.name] = topic;
    described_ = std::move(described);
    turn_ += settings_per_turn;
    return {};
  }

  KafkaAccess access_;
  std::vector<std::string> patterns_;
  std::shared_ptr<const kafka::Client> client_;
  std::atomic<bool> has_marks_topic_ = false;
  std::mutex mutex_;
  kafka::Marks marks_;
  std::map<std::string, kafka::Description> described_;
  std::size_t turn_ = 0;
};

}  // namespace

Result<std::unique_ptr<Topics>> open_topics(const KafkaAccess& access,
                                            std::vector<std::string> patterns) {
  LC_ASSIGN(std::unique_ptr<kafka::Client> client, kafka::open_table_reader(access));
  return std::make_unique<KafkaTopics>(access, std::move(patterns), std::move(client));
}

}  // namespace leafcutter
