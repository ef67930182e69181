#include "simulation/workers/shared_sink.h"

namespace leafcutter::simulation {

class SharedSink::Lane final : public Writer {
 public:
  explicit Lane(SharedSink& sink) : sink_(sink) {}
  Result<std::vector<Reject>> write(const Batch& batch) override {
    return sink_.link_.call([&] { return sink_.serve(batch); });
  }

 private:
  SharedSink& sink_;
};

Result<SinkFacts> SharedSink::connect(const Owner& owner) {
  own_.holder = owner.holder;
  return link_.call([&]() -> Result<SinkFacts> {
    if (server_.commits) return SinkFacts{.checkpoint = server_.contents.checkpoint.list()};
    return SinkFacts{.writers = 2};
  });
}

Result<TargetState> SharedSink::inspect(const Route& route) {
  return link_.call([&]() -> Result<TargetState> {
    TargetState state;
    for (const std::int32_t part : route.share.parts) {
      const std::uint64_t epoch =
          state.part_epochs.emplace_back(table_of(route).claims[part].epoch);
      if (epoch != 0) state.tenancy = Tenancy::ours;
    }
    return state;
  });
}

Result<> SharedSink::begin_epoch(std::uint64_t epoch) {
  own_.epoch = epoch;
  return {};
}

Result<> SharedSink::claim(const Route& route, std::optional<bson::Document> /*collation*/) {
  return link_.call([&]() -> Result<> {
    auto& claims = table_of(route).claims;
    for (const std::int32_t part : route.share.parts) {
      if (claims[part].epoch >= own_.epoch) return halt("claimed later", {}, Cause::superseded);
    }
    for (const std::int32_t part : route.share.parts) {
      log::debug("sink: {} claims {}/{} in {}", own_.holder, route.target, part, own_.epoch);
      claims[part] = own_;
      claimed_.emplace_back(name_of(route.source), part);
    }
    return {};
  });
}

std::unique_ptr<Writer> SharedSink::writer(std::size_t /*lane*/) {
  return std::make_unique<Lane>(*this);
}

bool SharedSink::apply(const Write& write) {
  Row& row = table_of(*write.route).rows.at(key_of(write.id));
  const std::int64_t version = write.document ? (*write.document)["version"].as_integer() : 0;
  log::debug("sink: {} writes {}/{} v{}{}", own_.holder, write.route->target, key_of(write.id),
             version, write.deleted_at ? ", deleted" : "");
  if (write.document) {
    if (server_.refuses_unfit && (*write.document)["unfit"]) return false;
    if (write.document->bytes().contains(secret)) link_.world().fail("the secret was written");
    if (!server_.may_go_back && row.document &&
        std::cmp_less_equal(version, row.field("version"))) {
      link_.world().fail("version {} was repeated or out of order", version);
    }
    row = {std::make_shared<const bson::OwnedDocument>(*write.document)};
  } else if (write.redaction != nullptr && row.document) {
    std::string redacted;
    write.redaction->apply(row.document->view(), redacted);
    row.document = std::make_shared<const bson::OwnedDocument>(std::move(redacted));
  }
  if (write.deleted_at) row.is_deleted = true;
  if (write.deleted_at && (server_.deletes == Deletes::hard || !row.document)) row = {};
  return true;
}

Result<std::vector<Reject>> SharedSink::serve(const Batch& batch) {
  for (const auto& [name, part] : claimed_) {
    const SharedServer::Claim& claim = server_.contents.tables.at(name).claims[part];
    if (claim.holder == own_.holder) continue;
    return halt("shut out", {}, claim.epoch < own_.epoch ? Cause::target_gone : Cause::superseded);
  }
  std::vector<Reject> rejects;
  for (std::size_t at = 0; at < batch.writes.size(); ++at) {
    if (!apply(batch.writes[at])) rejects.push_back({at, {Remedy::reject, "it does not fit"}});
  }
  if (batch.checkpoint != nullptr && rejects.empty()) {
    server_.contents.checkpoint.apply(*batch.checkpoint);
  }
  return rejects;
}

Result<KeyPage> SharedSink::keys(const Route& route, const std::string& from, std::size_t /*limit*/,
                                 Listing listing) {
  return link_.call([&]() -> Result<KeyPage> {
    const Key first = from.empty() ? 0 : std::stoul(from);
    const Key end = std::min(key_count, first + link_.world().dice.between(2, 20));
    KeyPage page;
    for (Key key = first; key < end; ++key) {
      const Row& row = table_of(route).rows.at(key);
      if (listing == Listing::live ? row.is_live() : !!row.document) page.ids.push_back(id_of(key));
    }
    if (end < key_count) page.next = std::to_string(end);
    return page;
  });
}

Result<StoredDocuments> SharedSink::fetch(const Route& route, std::span<const bson::Value> ids) {
  const auto rows = std::make_shared<const Rows>(table_of(route).rows);
  StoredDocuments fetched{.owner = rows};
  for (const bson::Value id : ids) {
    const Row& row = rows->at(key_of(id));
    fetched.documents.push_back(row.is_live() ? std::optional(row.document->view().bytes())
                                              : std::nullopt);
  }
  return fetched;
}

}  // namespace leafcutter::simulation
