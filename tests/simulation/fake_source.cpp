#include "simulation/fake_source.h"

#include <algorithm>

#include "bson/builder.h"

namespace leafcutter::simulation {
namespace {

/// Each reply has bytes of its own, so a sanitizer sees a view that outlives it.
std::string_view keep(Buffers& buffers, std::string_view bytes) {
  const auto copy = std::make_shared<const std::string>(bytes);
  buffers.owners.push_back(copy);
  buffers.bytes += bytes.size();
  return *copy;
}

/// Knows only `{$match: {field: {$gte: number}}}`.
bool passes(bson::Document document, bson::Document stages) {
  for (const bson::Element& stage : stages) {
    for (const bson::Element& term : stage.value["$match"].as_document()) {
      if (document[term.name].as_integer() < term.value["$gte"].as_integer()) return false;
    }
  }
  return true;
}

NameView view_of(Name name) { return {names[name].database, names[name].collection}; }

/// As much of the server's event as a log's reader looks at.
bson::OwnedDocument raw_event(const Event& event, const OplogEntry& entry) {
  constexpr std::array types{"insert", "update", "replace", "delete", "",
                             "",       "",       "drop",    "rename", ""};
  bson::Builder raw;
  raw.open("_id").text("_data", event.token).close();
  raw.text("operationType", types.at(static_cast<std::size_t>(entry.operation)));
  raw.timestamp("clusterTime", entry.time.ticks).date("wallTime", event.wall_time);
  return raw.open("ns")
      .text("db", event.name.database)
      .text("coll", event.name.collection)
      .finish();
}

}  // namespace

class FakeSource::Stream final : public ChangeStream {
 public:
  Stream(FakeSource& source, ClusterTime time)
      : source_(source), cluster_(source.cluster_), cursor_{time} {}
  ~Stream() override {
    World& world = source_.link_.world();
    const std::scoped_lock lock(world.mutex);
    source_.open_streams_ -= is_open_ ? 1 : 0;
  }
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;

  Result<EventBatch> read(std::size_t limit, Duration wait) override {
    Cursor moved = cursor_;
    auto batch = source_.link_.call([&] {
      if (!std::exchange(is_open_, true) && ++source_.open_streams_ > 2) {
        source_.link_.world().fail("it has opened a third stream");
      }
      return serve(moved, limit, wait);
    });
    if (batch) cursor_ = moved;
    return batch;
  }

 private:
  struct Cursor {
    ClusterTime time;
    std::size_t next = 0;
  };

  Result<EventBatch> serve(Cursor& cursor, std::size_t limit, Duration wait) const {
    World& world = source_.link_.world();
    if (cursor.time < cluster_.oldest()) {
      return halt("the oplog has rolled over", {}, Cause::history_lost);
    }
    ClusterTime visible = cluster_.now();
    if (world.dice.one_in(4)) visible.ticks = world.dice.between(cursor.time.ticks, visible.ticks);
    if (world.dice.one_in(3)) limit = world.dice.between(1, std::min<std::size_t>(limit, 6));

    EventBatch batch{.end = {visible}};
    const std::vector<OplogEntry>& oplog = cluster_.oplog();
    for (; cursor.next < oplog.size() && oplog[cursor.next].time <= visible; ++cursor.next) {
      const OplogEntry& entry = oplog[cursor.next];
      if (entry.time < cursor.time || !is_wanted(entry)) continue;
      batch.events.push_back(to_event(cursor.next, batch.buffers));
      if (batch.events.size() < limit && batch.buffers.bytes < reply_bytes(source_.config_))
        continue;
      batch.end = {entry.time};
      ++cursor.next;
      break;
    }
    if (batch.events.empty()) {
      batch.end.settled = !world.dice.one_in(5);
      world.now += wait / 10;
    } else if (const Event& last = batch.events.back(); last.time == batch.end.time) {
      batch.end.token = last.token;
    }
    cursor.time = batch.end.time;
    world.furthest_read.advance_to(batch.end);
    if (!batch.events.empty()) log::debug("stream: read through {}", batch.end.time.ticks);
    return batch;
  }

  [[nodiscard]] bool is_wanted(const OplogEntry& entry) const {
    return source_.watches(entry.name) || entry.operation == Operation::drop_database ||
           (entry.operation == Operation::rename && source_.watches(entry.new_name));
  }

  Event to_event(std::size_t index, Buffers& buffers) const {
    constexpr std::size_t envelope_bytes = 150;
    buffers.bytes += envelope_bytes;
    const OplogEntry& entry = cluster_.oplog()[index];
    Event event{.operation = entry.operation,
                .time = entry.time,
                .token = keep(buffers, fmt::format("{:08X}", index)),
                .wall_time = WallTime(Duration(index)),
                .name = view_of(entry.name),
                .uuid = keep(buffers, entry.uuid)};
    if (entry.operation == Operation::rename) event.new_name = view_of(entry.new_name);
    if (entry.operation == Operation::drop_database) event.name.collection = {};
    event.raw = bson::Document(keep(buffers, raw_event(event, entry).view().bytes()));
    if (entry.version == 0) return event;
    event.is_in_transaction = true;
    const bson::Document document = cluster_.document(entry.version);
    event.id = {document["_id"].type, keep(buffers, document["_id"].bytes)};
    if (entry.operation == Operation::insert || entry.operation == Operation::replace) {
      event.document.emplace(keep(buffers, document.bytes()));
    }
    return event;
  }

  FakeSource& source_;
  const Cluster& cluster_;
  Cursor cursor_;
  bool is_open_ = false;
};

Result<Deployment> FakeSource::identify() {
  return link_.call([&]() -> Result<Deployment> { return Deployment{"rs0", is_sharded_}; });
}

Result<ClusterTime> FakeSource::now() {
  return link_.call([&]() -> Result<ClusterTime> { return cluster_.now(); });
}

Result<std::vector<Collection>> FakeSource::collections() {
  return link_.call([&]() -> Result<std::vector<Collection>> {
    std::vector<Collection> found;
    for (Name name = 0; name < names.size(); ++name) {
      const std::string& uuid = cluster_.table(name).uuid;
      if (watches(name) && !uuid.empty()) found.push_back({names[name], uuid});
    }
    return found;
  });
}

Result<std::optional<Collection>> FakeSource::describe(const Namespace& name) {
  return link_.call([&]() -> Result<std::optional<Collection>> {
    const std::string& uuid = cluster_.table(name_of(name)).uuid;
    return uuid.empty() ? std::nullopt : std::optional(Collection{name, uuid});
  });
}

Result<std::vector<bson::OwnedDocument>> FakeSource::indexes(const Namespace& name) {
  return link_.call([&]() -> Result<std::vector<bson::OwnedDocument>> {
    return std::vector<bson::OwnedDocument>(cluster_.table(name_of(name)).indexes);
  });
}

std::unique_ptr<ChangeStream> FakeSource::stream(ClusterTime time) {
  return std::make_unique<Stream>(*this, time);
}

Result<Documents> FakeSource::lookup(const Read& read, bson::Document stages,
                                     std::span<const bson::Value> ids) {
  return link_.call([&]() -> Result<Documents> {
    LC_ASSIGN(const Table* table, snapshot(read));
    std::vector<std::size_t> found;
    for (const bson::Value id : ids) {
      const std::size_t number = table->documents.at(key_of(id));
      if (number == 0) continue;
      if (!stages.empty() && cluster_.version(number).is_poison) {
        return Failure({Remedy::reject, "the stages fail"});
      }
      if (passes(cluster_.document(number), stages)) found.push_back(number);
    }
    std::ranges::sort(found);
    return reply(found, ids.size(), read.ids_only);
  });
}

Result<Documents> FakeSource::evaluate(const Read& /*read*/, bson::Document stages,
                                       std::span<const bson::Document> documents) {
  return link_.call([&]() -> Result<Documents> {
    std::vector<std::size_t> found;
    for (const bson::Document document : documents) {
      const auto number = static_cast<std::size_t>(document["version"].as_integer());
      if (cluster_.version(number).is_poison) return Failure({Remedy::reject, "the stages fail"});
      if (passes(document, stages)) found.push_back(number);
    }
    return reply(found, documents.size(), false);
  });
}

Result<Documents> FakeSource::scan(const Read& read, const KeyRange& range, std::size_t limit) {
  return link_.call([&]() -> Result<Documents> {
    LC_ASSIGN(const Table* table, snapshot(read));
    const Key first = key_of(range.from.view()) + (range.excludes_from ? 1 : 0);
    const Key end = range.before ? key_of(range.before.view()) : key_count;
    std::vector<std::size_t> found;
    for (Key key = first; key < end; ++key) {
      if (table->documents[key] != 0) found.push_back(table->documents[key]);
    }
    return reply(found, limit, read.ids_only);
  });
}

Result<CopyPlan> FakeSource::plan(const Read& read, std::size_t parts) {
  return link_.call([&]() -> Result<CopyPlan> {
    Dice& dice = link_.world().dice;
    // A small collection is only counted, which does not check its UUID.
    if (dice.one_in(2)) return CopyPlan{.ranges = {{}}};
    LC_TRY(snapshot(read));
    CopyPlan plan{.ranges = {{}}, .documents = key_count};
    for (Key key = 1; key < key_count && plan.ranges.size() < parts; ++key) {
      if (!dice.one_in(5)) continue;
      plan.ranges.back().before = id_of(key);
      plan.ranges.push_back({.from = id_of(key)});
    }
    return plan;
  });
}

Result<Documents> FakeSource::sample(const Namespace& /*name*/) {
  return link_.call([]() -> Result<Documents> { return {}; });
}

bool FakeSource::watches(Name name) const {
  return std::ranges::any_of(config_.collections, [&](const CollectionRules& entry) {
    return entry.pattern.matches(names[name]);
  });
}

Result<const Table*> FakeSource::snapshot(const Read& read) const {
  Dice& dice = link_.world().dice;
  const std::uint64_t earliest = read.not_before.ticks;
  const std::uint64_t latest = cluster_.now().ticks;
  const ClusterTime time{dice.pick({earliest, dice.between(earliest, latest), latest})};
  const Table& table = cluster_.at(time)[name_of(read.name)];
  log::debug("read {} ({}) as of {}", read.name.collection, read.uuid, time.ticks);
  if (table.uuid != read.uuid) return halt("another UUID", {}, Cause::collection_replaced);
  return &table;
}

Documents FakeSource::reply(std::span<const std::size_t> versions, std::size_t limit,
                            bool ids_only) const {
  Dice& dice = link_.world().dice;
  if (limit > 1 && dice.one_in(4)) limit = dice.between(1, std::min<std::size_t>(limit, 4));
  Documents documents;
  if (!dice.one_in(4)) documents.reached = cluster_.now();
  for (const std::size_t number : versions) {
    if (documents.documents.size() == limit || documents.buffers.bytes >= reply_bytes(config_))
      break;
    const bson::Document whole = cluster_.document(number);
    const bson::OwnedDocument id = bson::Builder().value("_id", whole["_id"]).finish();
    documents.documents.emplace_back(
        keep(documents.buffers, (ids_only ? id.view() : whole).bytes()));
  }
  documents.complete = documents.documents.size() == versions.size();
  return documents;
}

}  // namespace leafcutter::simulation
