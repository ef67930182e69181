#include "simulation/workers/fake_topics.h"

#include <algorithm>
#include <deque>

namespace leafcutter::simulation {
namespace {

using namespace std::chrono_literals;

class FakeCursor final : public Cursor {
 public:
  FakeCursor(Link& link, const Broker& broker, Offsets from)
      : link_(link), broker_(broker), next_(std::move(from)) {}

  Result<Fetched> read(std::size_t /*most_bytes*/, Duration /*wait*/) override {
    Offsets next = next_;
    LC_ASSIGN(Fetched fetched, link_.call([&] { return serve(next); }));
    for (auto& [part, offset] : next_) offset = next.at(part);
    return fetched;
  }

 private:
  Result<Fetched> serve(Offsets& next) {
    Dice& dice = link_.world().dice;
    Fetched fetched;
    held_.clear();
    for (const auto& [part, from] : next_) {
      const Broker::Log& log = broker_.log_of(part);
      if (from > log.end) return halt("the offset is out of range", {}, Cause::history_lost);
      if (dice.one_in(4)) continue;
      auto record = std::ranges::lower_bound(log.records, from, {}, &Broker::Stored::offset);
      for (std::size_t left = dice.between(1, 12); left > 0 && record != log.records.end();
           --left) {
        next[part] = record->offset + 1;
        fetched.messages.push_back(held_.emplace_back(*record++).as_message(part));
      }
      if (record == log.records.end()) fetched.ends[part] = next[part] = log.end;
    }
    return fetched;
  }

  Link& link_;
  const Broker& broker_;
  Offsets next_;
  std::deque<Broker::Stored> held_;
};

class FakeIndex final : public TopicIndex {
 public:
  FakeIndex(Link& link, const Broker& broker, const Topic& topic)
      : link_(link), broker_(broker), part_{topic.name}, partitions_(topic.partitions) {}

  Result<bool> catch_up(Duration /*slice*/) override {
    return link_.call([&]() -> Result<bool> {
      if (link_.world().dice.one_in(3)) return false;
      places_ = {};
      for (std::int32_t number = 0; number < partitions_; ++number) {
        for (const Broker::Stored& each : broker_.log_of({part_.topic, number}).records) {
          places_.at(each.key) = {number, each.offset, each.value.has_value()};
        }
      }
      return true;
    });
  }

  Result<std::vector<std::optional<Place>>> find(std::span<const bson::Value> ids) override {
    std::vector<std::optional<Place>> found;
    for (const bson::Value id : ids) found.push_back(places_.at(key_of(id)));
    return found;
  }

  Result<KeyPage> live_keys(const std::string& /*from*/, std::size_t /*limit*/) override {
    return halt("a worker lists no keys of a topic");
  }

  Result<std::optional<Message>> fetch(Place place) override {
    return link_.call([&]() -> Result<std::optional<Message>> {
      part_.number = place.partition;
      const auto& records = broker_.log_of(part_).records;
      const auto found = std::ranges::find(records, place.offset, &Broker::Stored::offset);
      if (found == records.end()) return std::nullopt;
      held_ = *found;
      return held_.as_message(part_);
    });
  }

 private:
  Link& link_;
  const Broker& broker_;
  Part part_;
  std::int32_t partitions_;
  std::array<std::optional<Place>, key_count> places_;
  Broker::Stored held_;
};

}  // namespace

Broker::Broker(World& world) : world_(world) {
  const LogConfig log{.format = world.dice.pick({LogFormat::event, LogFormat::document}),
                      .json = bson::JsonForm::canonical,
                      .is_keyed = true,
                      .tombstones = true};
  const formats::KeyHabit habit =
      formats::KeyHabit().settled_by(id_of(0).view(), log).value_or(formats::KeyHabit());
  for (Name name = 0; name < topic_count; ++name) {
    logs_.at(name).resize(world.dice.between(1, 4));
    topics.push_back({.name = names.at(name).text(),
                      .id = "first",
                      .partitions = static_cast<std::int32_t>(logs_.at(name).size()),
                      .is_compacted = true,
                      .tombstone_life = world.dice.pick<Duration>({12s, 24h}),
                      .mark = TopicMark{.collection = names.at(name), .log = log, .habit = habit}});
    topics.back().spread = topics.back().partitions;
  }
}

Broker::Stored& Broker::append(Name name, Key key, const formats::TopicRecord& record) {
  Log& log = logs_.at(name).at(formats::partition_of_key(record.key, topics[name].partitions));
  log.records.push_back({key, log.end, world_.wall_time(), std::string(record.key),
                         record.value.transform([](auto text) { return std::string(text); }),
                         std::string(record.id)});
  // A transaction's marker takes an offset too.
  log.end += world_.dice.pick({1, 1, 2});
  return log.records.back();
}

void Broker::publish(Name name, Key key, const std::optional<bson::OwnedDocument>& document) {
  const TopicMark& mark = *topics[name].mark;
  const bson::OwnedValue id = id_of(key);
  formats::LogChange change{.kind = document ? formats::Kind::replace : formats::Kind::remove,
                            .id = id.view(),
                            .time = world_.wall_time()};
  if (document) change.document = document->view();
  std::string message;
  formats::append_message(change, {.source = mark.collection}, mark.log, message).value();
  formats::RecordWriter writer(mark.log);
  for (const auto& record : writer.write(bson::Document(message), mark.habit)) {
    append(name, key, record);
  }
  is_garbled.at(name).at(key) = false;
}

void Broker::put(Name name, Version version) {
  version.number = ++last_version_;
  log::debug("topic: put {}/{} v{}", names.at(name).collection, version.key, version.number);
  publish(name, version.key, version.encode());
  truth.at(name).at(version.key) = version;
}

void Broker::remove(Name name, Key key) {
  log::debug("topic: remove {}/{}", names.at(name).collection, key);
  publish(name, key, std::nullopt);
  truth.at(name).at(key).reset();
}

void Broker::garble(Name name, Key key) {
  log::debug("topic: garble {}/{}", names.at(name).collection, key);
  const TopicMark& mark = *topics[name].mark;
  append(name, key, {formats::record_key(id_of(key).view(), mark.log, mark.habit), "{oops"});
  is_garbled.at(name).at(key) = true;
}

void Broker::compact() {
  log::debug("topic: compact");
  for (Name name = 0; name < topic_count; ++name) {
    for (Log& log : logs_.at(name)) {
      std::array<std::int64_t, key_count> last{};
      for (const Stored& each : log.records) last.at(each.key) = each.offset;
      std::erase_if(log.records, [&](const Stored& each) {
        return each.offset < last.at(each.key) ||
               (!each.value && world_.wall_time() - each.time > topics[name].tombstone_life);
      });
    }
  }
}

void Broker::recreate(Name name) {
  log::debug("topic: recreate {}", topics[name].name);
  topics[name].id += '+';
  std::ranges::fill(logs_.at(name), Log());
  is_garbled.at(name) = {};
  for (std::optional<Version>& version : truth.at(name)) {
    if (world_.dice.one_in(3)) version.reset();
    if (version) put(name, *version);
  }
}

const Broker::Log& Broker::log_of(const Part& part) const {
  return logs_.at(name_of(Namespace::parse(part.topic))).at(part.number);
}

Result<std::vector<Topic>> FakeTopics::list() {
  return link_.call([&] { return Result<std::vector<Topic>>(broker_.topics); });
}

Result<Offsets> FakeTopics::ends(std::span<const Topic> topics) {
  return link_.call([&]() -> Result<Offsets> {
    Offsets ends;
    for (const Topic& topic : topics) {
      for (Part part{topic.name}; part.number < topic.partitions; ++part.number) {
        ends[part] = broker_.log_of(part).end;
      }
    }
    return ends;
  });
}

Result<std::unique_ptr<Cursor>> FakeTopics::open(const Offsets& from) {
  return std::make_unique<FakeCursor>(link_, broker_, from);
}

Result<std::unique_ptr<TopicIndex>> FakeTopics::index(const Topic& topic) {
  return std::make_unique<FakeIndex>(link_, broker_, topic);
}

}  // namespace leafcutter::simulation
