#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "ports/topics.h"
#include "simulation/cluster.h"
#include "simulation/world.h"

namespace leafcutter::simulation {

/// The compacted topics that a capture writes, one for `users` and one for `orders`.
class Broker {
 public:
  static constexpr std::size_t topic_count = 2;

  struct Stored {
    Key key = 0;
    std::int64_t offset = 0;
    WallTime time;
    std::string key_text;
    std::optional<std::string> value;
    std::string id;

    [[nodiscard]] Message as_message(const Part& part) const {
      return {&part, offset, time, {.key = key_text, .value = value, .id = id}};
    }
  };

  struct Log {
    std::vector<Stored> records;
    std::int64_t end = 0;
  };

  explicit Broker(World& world);

  void put(Name name, Version version);
  void remove(Name name, Key key);
  /// A record with a good key, whose value cannot be read.
  void garble(Name name, Key key);
  void compact();
  /// Deletes the topic, and fills another of that name with what its collection holds.
  void recreate(Name name);

  [[nodiscard]] const Log& log_of(const Part& part) const;

  std::vector<Topic> topics;
  std::array<std::array<std::optional<Version>, key_count>, topic_count> truth;
  std::array<std::array<bool, key_count>, topic_count> is_garbled{};

 private:
  void publish(Name name, Key key, const std::optional<bson::OwnedDocument>& document);
  Stored& append(Name name, Key key, const formats::TopicRecord& record);

  World& world_;
  std::array<std::vector<Log>, topic_count> logs_;
  std::size_t last_version_ = 0;
};

class FakeTopics final : public Topics {
 public:
  FakeTopics(Link& link, const Broker& broker) : link_(link), broker_(broker) {}

  Result<std::vector<Topic>> list() override;
  Result<std::int64_t> marks_version() override { return 0; }
  Result<Offsets> ends(std::span<const Topic> topics) override;
  Result<std::unique_ptr<Cursor>> open(const Offsets& from) override;
  Result<std::unique_ptr<TopicIndex>> index(const Topic& topic) override;

 private:
  Link& link_;
  const Broker& broker_;
};

}  // namespace leafcutter::simulation
