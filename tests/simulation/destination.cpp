#include "simulation/destination.h"

namespace leafcutter::simulation {

Result<> Destination::answer(Instant now) const {
  if (is_broken) return halt("the disk is broken");
  if (now < down_until) return retry("the server is down");
  return {};
}

Result<std::vector<Reject>> Destination::serve(const Request& request) {
  LC_TRY(admit(request));
  const auto before = plan.kind == SinkKind::fenced ? std::optional(targets) : std::nullopt;
  std::vector<Reject> rejects;
  for (std::size_t index = 0; index < request.items.size(); ++index) {
    const Request::Item& item = request.items[index];
    Result<> applied = plan.kind == SinkKind::warehouse ? append(item) : apply(item);
    log::debug("{}: request {} {} {}/{} v{}{}", plan.name, request.number,
               item.row.is_deleted ? "deletes" : "puts", names[item.name].collection, item.key,
               item.row.document ? item.row.field("version") : 0, applied ? "" : ", in vain");
    if (applied) continue;
    const bool is_conflict = applied.error().cause == Cause::conflict;
    if (plan.kind != SinkKind::committing && (request.items.size() > 1 || !is_conflict)) {
      if (before) targets = *before;
      return Failure(applied.error());
    }
    // Its outdated version may hold the value that another document waits for.
    if (is_conflict) targets[item.name].rows[item.key] = {};
    rejects.push_back({index, applied.error()});
  }
  if (request.checkpoint && rejects.empty()) checkpoint.apply(*request.checkpoint);
  return rejects;
}

void Destination::deliver_delayed(std::size_t index) {
  const Request request = std::move(delayed.at(index));
  delayed.erase(delayed.begin() + static_cast<std::ptrdiff_t>(index));
  const bool has_landed = serve(request).has_value();
  log::debug("{}: request {} came late, and {}", plan.name, request.number,
             has_landed ? "landed" : "failed");
}

bool Destination::is_slot_taken(Name name, Key key, std::size_t slot) const {
  for (Key other = 0; plan.has_unique_index && other < key_count; ++other) {
    const Row& row = targets[name].rows[other];
    if (other != key && row.document && row.field("slot") == slot) return true;
  }
  return false;
}

Result<> Destination::admit(const Request& request) {
  const bool is_fenced = plan.is_fenced();
  if (plan.kind == SinkKind::committing && request.epoch < epoch) return halt("superseded");
  // Only a later request of the same writer shuts an earlier one out.
  if (is_fenced && request.number < fences_.at(request.lane)) return halt("overtaken");
  fences_.at(request.lane) = request.number;
  for (const Request::Item& item : request.items) {
    const Target& target = targets[item.name];
    if (target.incarnation != item.incarnation) {
      return halt("the target is gone", {}, Cause::target_gone);
    }
    if (is_fenced && request.epoch < target.epoch) return halt("superseded");
  }
  return {};
}

Result<> Destination::apply(const Request::Item& item) {
  Row& row = targets[item.name].rows[item.key];
  if (item.redaction && row.document) {
    std::string redacted;
    item.redaction->apply(row.document->view(), redacted);
    row.document = std::make_shared<const bson::OwnedDocument>(std::move(redacted));
  }
  if (!item.row.document) {
    if (!item.row.is_deleted) return {};
    row.is_deleted = true;
    if (plan.deletes == Deletes::hard || !row.document) row = {};
    return {};
  }
  if (item.row.field("unfit") != 0) return Failure({Remedy::reject, "it does not fit"});
  if (is_slot_taken(item.name, item.key, item.row.field("slot"))) {
    return Failure({Remedy::reject, "a duplicate key", {}, Cause::conflict});
  }
  row = item.row;
  return {};
}

Result<> Destination::append(const Request::Item& item) {
  if (item.row.document && item.row.field("unfit") != 0) {
    return Failure({Remedy::reject, "it does not fit"});
  }
  events.insert(item.event);
  Row& row = targets[item.name].rows[item.key];
  if (item.row.is_deleted) row.delete_stamp = std::max(row.delete_stamp, item.stamp);
  if (item.row.document && item.stamp > row.put_stamp) {
    row.document = item.row.document;
    row.put_stamp = item.stamp;
  }
  row.is_deleted = row.delete_stamp > row.put_stamp;
  return {};
}

}  // namespace leafcutter::simulation
