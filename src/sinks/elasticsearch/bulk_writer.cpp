#include "sinks/elasticsearch/bulk_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "bson/spelling.h"
#include "sinks/elasticsearch/refusal_tally.h"
#include "sinks/elasticsearch/replies.h"
#include "sinks/elasticsearch/stored_form.h"

namespace leafcutter::search {
namespace {

/// A request leaves once it has this much. Small managed clusters take no more than 10 MB.
constexpr std::size_t full_request = 6 * mebibyte;
constexpr std::string_view index_action = R"({"index":{"_id":)";
constexpr std::string_view delete_action = R"({"delete":{"_id":)";

std::string iso_time(const std::optional<WallTime>& time) {
  return time ? bson::iso_date(time->time_since_epoch().count()) : "";
}

class BulkWriter final : public Writer {
 public:
  explicit BulkWriter(Connection& connection)
      : connection_(connection),
        deletes_softly_(connection.sink.deletes == Deletes::soft),
        form_(deletes_softly_),
        tally_(connection.claims, connection.keeper) {}

  Result<std::vector<Reject>> write(const Batch& batch) override {
    batch_ = batch;
    rejects_.clear();
    absent_ = nullptr;
    LC_ASSIGN(const Groups groups, group());
    Result<> written = write_all(groups);
    items_.clear();
    body_.clear();
    if (body_.capacity() > full_request) std::string().swap(body_);
    if (absent_ != nullptr) return Failure(connection_.claims.explain_absence(*absent_));
    if (!written && written.error().remedy == Remedy::reject && batch.writes.size() == 1) {
      rejects_ = {{0, std::move(written).error()}};
    } else {
      LC_TRY(std::move(written));
    }
    LC_TRY(check_conflicts());
    LC_TRY(tally_.add(batch.writes, rejects_));
    std::ranges::sort(rejects_, {}, &Reject::index);
    return std::move(rejects_);
  }

 private:
  /// Places in the batch, by target.
  using Groups = std::map<std::string_view, std::vector<std::size_t>>;

  struct Item {
    std::size_t write;
    bool is_outgoing;
  };

  /// One index that a group goes to.
  struct Outlet {
    const Entrance& entrance;
    bool is_outgoing;
    std::string action_end;  ///< What follows the id in the line of an action.
  };

  [[nodiscard]] const Route& route_of(std::size_t write) const {
    return *batch_.writes[write].route;
  }

  /// A write that passed our alias just before a takeover meets the versions of the successor.
  Result<> check_conflicts() {
    std::set<const Route*> routes;
    for (const Reject& reject : rejects_) {
      if (reject.error.cause == Cause::conflict) routes.insert(&route_of(reject.index));
    }
    for (const Route* route : routes) {
      LC_TRY(connection_.claims.change(*route, [&] { return connection_.keeper.claimed(*route); }));
    }
    return {};
  }

  Result<Groups> group() {
    Groups groups;
    for (std::size_t at = 0; at < batch_.writes.size(); ++at) {
      groups[route_of(at).target].push_back(at);
    }
    for (const auto& [target, places] : groups) LC_TRY(settle_keys(places));
    return groups;
  }

  /// How ids are spelt is recorded before the first document that depends on it is written.
  Result<> settle_keys(std::span<const std::size_t> places) {
    const Route& route = route_of(places.front());
    std::vector<bson::Value> ids;
    // It may be a document of another holder by now, if that has settled the form.
    bool removes_foreign_key = false;
    {
      const auto held = connection_.claims.hold();
      const Claim* claim = connection_.claims.find(route);
      if (claim == nullptr) return halt("index " + route.target + " was not claimed");
      const Entrance& oldest = claim->outgoing ? *claim->outgoing : claim->newest;
      if (!claim->newest.keys.is_open() && !oldest.keys.is_open()) return {};
      for (const std::size_t at : places) {
        const Write& write = batch_.writes[at];
        if (bson::foreign_key_of(write.id)) removes_foreign_key = true;
        if (write.document && !KeyForm::suiting(write.id, oldest.is_adopted).is_open()) {
          ids.push_back(write.id);
        }
      }
    }
    if (ids.empty() && (!removes_foreign_key || route.share.is_whole())) return {};
    const auto settle = [&] { return connection_.keeper.settle_keys(route, ids); };
    LC_TRY(connection_.claims.change(route, settle));
    return {};
  }

  Result<> write_all(const Groups& groups) {
    const auto held = connection_.claims.hold();
    for (const auto& [target, places] : groups) {
      const Claim& claim = *connection_.claims.find(route_of(places.front()));
      LC_TRY(add_group(outlet(claim.newest, false), places));
      if (claim.outgoing) LC_TRY(add_group(outlet(*claim.outgoing, true), places));
    }
    return send();
  }

  [[nodiscard]] Outlet outlet(const Entrance& entrance, bool is_outgoing) const {
    std::string end = R"(,"_index":)";
    append_quoted(entrance.alias, end);
    // Not `external`, because a batch that is sent again keeps its stamp.
    end += fmt::format(R"(,"version":{},"version_type":"external_gte"}}}})"
                       "\n",
                       version_of(batch_.stamp, entrance.version_offset));
    return {entrance, is_outgoing, std::move(end)};
  }

  Result<> add_group(const Outlet& outlet, std::span<const std::size_t> places) {
    std::vector<std::size_t> to_edit;
    for (const std::size_t at : places) {
      const Write& write = batch_.writes[at];
      if ((outlet.is_outgoing && write.is_copied) || !id_.set(write.id, outlet.entrance.keys)) {
        continue;
      }
      if (write.document) {
        LC_TRY(add_put(outlet, at, *write.document, iso_time(write.deleted_at)));
      } else if (write.deleted_at && !deletes_softly_) {
        add_action(delete_action, outlet, at);
        LC_TRY(send_if_full());
      } else {
        to_edit.push_back(at);
      }
    }
    return add_edits(outlet, to_edit);
  }

  /// Reads and writes again, since the server's own `update` takes no external version.
  Result<> add_edits(const Outlet& outlet, std::span<const std::size_t> places) {
    std::vector<bson::Value> ids;
    for (const std::size_t at : places) ids.push_back(batch_.writes[at].id);
    for (std::size_t done = 0; done < ids.size();) {
      const auto fetched = connection_.fetcher.fetch(outlet.entrance, std::span(ids).subspan(done));
      if (!fetched) return failure(fetched.error(), places[done]);
      for (const std::optional<std::string_view>& stored : fetched->sources) {
        if (stored) LC_TRY(add_edit(outlet, places[done], *stored));
        ++done;
      }
    }
    return {};
  }

  Result<> add_edit(const Outlet& outlet, std::size_t at, std::string_view stored) {
    const Write& write = batch_.writes[at];
    if (!id_.set(write.id, outlet.entrance.keys)) return {};
    if (write.redaction == nullptr) {
      const Field mark = find_field(stored, deleted_at_field);
      if (mark == Field::set || !write.deleted_at) return {};
      if (mark == Field::absent) {
        add_action(index_action, outlet, at);
        append_marked(stored, iso_time(write.deleted_at), body_);
        return end_document();
      }
    }
    Restored restored = form_.restore(stored);
    bool has_changed = restored.deleted_at.empty() && write.deleted_at;
    if (has_changed) restored.deleted_at = iso_time(write.deleted_at);
    if (write.redaction != nullptr) {
      std::string kept;
      write.redaction->apply(restored.document.view(), kept);
      has_changed |= !restored.is_readable || kept != restored.document.view().bytes();
      restored.document = bson::OwnedDocument(std::move(kept));
    }
    if (!has_changed) return {};
    return add_put(outlet, at, restored.document.view(), restored.deleted_at);
  }

  Result<> add_put(const Outlet& outlet, std::size_t at, bson::Document document,
                   std::string_view deleted_at) {
    add_action(index_action, outlet, at);
    form_.append(document, {deleted_at, id_.unfit_key()}, body_);
    return end_document();
  }

  Result<> end_document() {
    body_ += '\n';
    return send_if_full();
  }

  void add_action(std::string_view start, const Outlet& outlet, std::size_t at) {
    body_ += start;
    id_.append_to(body_);
    body_ += outlet.action_end;
    items_.push_back({at, outlet.is_outgoing});
  }

  Result<> send_if_full() { return body_.size() < full_request ? Result<>() : send(); }

  Result<> send() {
    if (items_.empty()) return {};
    // The reason for a refusal may quote the whole value, twice.
    const std::size_t longest_reply = mebibyte + (3 * body_.size()) + (1024 * items_.size());
    LC_ASSIGN(http::Reply reply, connection_.cluster.send({.method = http::Method::post,
                                                           .url = bulk_path(),
                                                           .body = body_,
                                                           .content_type = "application/x-ndjson",
                                                           .longest_reply = longest_reply}));
    LC_ASSIGN(const std::vector<ItemFault> faults, faults_of_bulk(reply.body, items_.size()));
    for (const ItemFault& fault : faults) {
      const Item& item = items_[fault.item];
      Error error = meaning_of(fault, route_of(item.write).target);
      // A 429 is about all that went to one shard, so only halving can find the document.
      if (error.remedy != Remedy::reject || fault.status == 429) {
        return failure(std::move(error), item.write);
      }
      // The new index may have been asked for just because the old one refuses such documents.
      if (!item.is_outgoing) rejects_.push_back({item.write, std::move(error)});
    }
    body_.clear();
    items_.clear();
    return {};
  }

  Failure failure(Error error, std::size_t write) {
    if (error.cause == Cause::target_gone) absent_ = &route_of(write);
    return Failure(std::move(error));
  }

  Connection& connection_;
  bool deletes_softly_;
  StoredForm form_;
  DocumentId id_;
  RefusalTally tally_;

  Batch batch_;
  std::string body_;
  std::vector<Item> items_;
  std::vector<Reject> rejects_;
  const Route* absent_ = nullptr;
};

}  // namespace

std::unique_ptr<Writer> make_writer(Connection& connection) {
  return std::make_unique<BulkWriter>(connection);
}

}  // namespace leafcutter::search
