#include "simulation/fake_sink.h"

#include <set>

#include "bson/diff.h"

namespace leafcutter::simulation {

class FakeSink::Lane final : public Writer {
 public:
  Lane(FakeSink& sink, std::size_t number) : sink_(sink), number_(number) {}
  Result<std::vector<Reject>> write(const Batch& batch) override {
    return sink_.write(batch, number_);
  }

 private:
  FakeSink& sink_;
  std::size_t number_;
};

Result<SinkFacts> FakeSink::connect(const Owner& /*owner*/) {
  return link_.call([&]() -> Result<SinkFacts> {
    LC_TRY(destination_.answer(world_.now));
    if (plan_.kind == SinkKind::committing) {
      return SinkFacts{.checkpoint = destination_.checkpoint.list(), .epoch = destination_.epoch};
    }
    return SinkFacts{.writers = Destination::most_lanes,
                     .fenced = plan_.is_fenced(),
                     .rebuilds = plan_.kind == SinkKind::rebuilding};
  });
}

Result<std::vector<MarkedSource>> FakeSink::marked() {
  return link_.call([&]() -> Result<std::vector<MarkedSource>> {
    std::vector<MarkedSource> sources;
    for (Name name = 0; name < names.size(); ++name) {
      const Target& target = destination_.targets[name];
      if (target.incarnation != 0)
        sources.push_back({names[name], target.former_names, target.source_uuid});
    }
    return sources;
  });
}

Result<TargetState> FakeSink::inspect(const Route& route) {
  return link_.call([&]() -> Result<TargetState> {
    const Target& target = target_of(route);
    return TargetState{target.incarnation == 0 ? Tenancy::vacant : Tenancy::ours, target.epoch};
  });
}

Result<> FakeSink::begin_epoch(std::uint64_t epoch) {
  return link_.call([&]() -> Result<> {
    if (epoch < destination_.epoch) world_.fail("the epoch of {} fell", plan_.name);
    destination_.epoch = epoch_ = epoch;
    return {};
  });
}

Result<> FakeSink::claim(const Route& route, std::optional<bson::Document> /*collation*/) {
  return link_.call([&]() -> Result<> {
    Target& target = target_of(route);
    if (target.incarnation == 0) target.incarnation = ++destination_.last_number;
    target.epoch = epoch_;
    target.former_names = route.former_names;
    target.source_uuid = route.source_uuid;
    claimed_.at(name_of(route.source)) = target.incarnation;
    log::debug("{}: claim {}", plan_.name, route.target);
    return {};
  });
}

std::unique_ptr<Writer> FakeSink::writer(std::size_t lane) {
  return std::make_unique<Lane>(*this, lane);
}

Result<> FakeSink::build_indexes(const Route& route, std::span<const bson::OwnedDocument> indexes) {
  return link_.call([&]() -> Result<> {
    if (indexes.empty()) return {};
    Target& target = target_of(route);
    if (target.incarnation != claimed_.at(name_of(route.source))) {
      return halt("the target is gone", {}, Cause::target_gone);
    }
    target.indexes = std::max(target.indexes, indexes.size());
    return {};
  });
}

Result<> FakeSink::begin_resync(const Route& route) {
  return link_.call([&]() -> Result<> {
    Target& target = target_of(route);
    log::debug("{}: begin a new {}", plan_.name, route.target);
    if (!std::exchange(target.is_hidden, true)) target.rows = {};
    return {};
  });
}

Result<> FakeSink::end_resync(const Route& route) {
  return link_.call([&]() -> Result<> {
    log::debug("{}: show the new {}", plan_.name, route.target);
    target_of(route).is_hidden = false;
    return {};
  });
}

Result<KeyPage> FakeSink::keys(const Route& route, const std::string& from, std::size_t limit,
                               Listing listing) {
  return link_.call([&]() -> Result<KeyPage> {
    const Key first = from.empty() ? 0 : std::stoul(from);
    const Key end = std::min(key_count, first + std::min(limit, world_.dice.between(2, 20)));
    KeyPage page;
    for (Key key = first; key < end; ++key) {
      const Row& row = target_of(route).rows[key];
      if (!row.document || (row.is_deleted && listing == Listing::live)) continue;
      page.ids.emplace_back((*row.document)["_id"]);
    }
    if (end < key_count) page.next = std::to_string(end);
    return page;
  });
}

Result<StoredDocuments> FakeSink::fetch(const Route& route, std::span<const bson::Value> ids) {
  return link_.call([&]() -> Result<StoredDocuments> {
    const auto snapshot = std::make_shared<const Target>(target_of(route));
    StoredDocuments fetched{.owner = snapshot};
    for (const bson::Value id : ids.first(world_.dice.between(1, ids.size()))) {
      const Row& row = snapshot->rows.at(key_of(id));
      fetched.documents.push_back(row.is_live() ? std::optional(row.document->view().bytes())
                                                : std::nullopt);
    }
    return fetched;
  });
}

std::vector<std::string> FakeSink::differing_paths(std::string_view expected,
                                                   std::string_view stored) const {
  return bson::differing_paths(bson::Document(expected), bson::Document(stored));
}

Request FakeSink::to_request(const Batch& batch, std::size_t lane) {
  const auto require = [&](bool holds, std::string_view otherwise) {
    if (!holds && !link_.is_dead()) world_.fail("{} was sent {}", plan_.name, otherwise);
  };
  require(batch.stamp.epoch == epoch_ && batch.stamp >= stamps_.at(lane), "an old stamp");
  stamps_.at(lane) = batch.stamp;
  require(batch.writes.size() <= plan_.batch.documents, "too large a batch");

  Request request{.epoch = epoch_, .lane = lane, .number = ++destination_.last_number};
  if (batch.checkpoint != nullptr) request.checkpoint = *batch.checkpoint;
  std::set<std::pair<Name, Key>> seen;
  for (const Write& write : batch.writes) {
    const Name name = name_of(write.route->source);
    require(seen.emplace(name, key_of(write.id)).second, "one key twice");
    require(claimed_.at(name) != 0, "a write to a target that is not claimed");
    require(!write.deleted_at || plan_.deletes != Deletes::ignore, "a delete");
    require(!write.deleted_at || !write.document || plan_.deletes == Deletes::soft,
            "a soft delete");
    Row row{.is_deleted = write.deleted_at.has_value()};
    if (write.document) {
      require(!write.document->bytes().contains(secret), "the secret");
      row.document = std::make_shared<const bson::OwnedDocument>(*write.document);
    }
    request.items.push_back({name, key_of(write.id), claimed_.at(name), std::move(row)});
    if (write.redaction != nullptr) request.items.back().redaction = *write.redaction;
  }
  return request;
}

Result<std::vector<Reject>> FakeSink::write(const Batch& batch, std::size_t lane) {
  const std::scoped_lock lock(world_.mutex);
  Request request = to_request(batch, lane);
  const auto serve = [&]() -> Result<std::vector<Reject>> {
    LC_TRY(destination_.answer(world_.now));
    if (request.items.size() > 1 && world_.dice.one_in(20)) {
      return Failure({Remedy::reject, "too many at once"});
    }
    if (world_.flaw == Flaw::sink_acknowledges_early && world_.dice.one_in(10)) {
      destination_.delayed.push_back(request);
      return {};
    }
    return destination_.serve(request);
  };
  return link_.call(serve, [&] {
    if (!plan_.is_fenced()) {
      request.items.resize(world_.dice.between(0, request.items.size()));
    }
    if (!world_.dice.one_in(4)) destination_.delayed.push_back(request);
  });
}

}  // namespace leafcutter::simulation
