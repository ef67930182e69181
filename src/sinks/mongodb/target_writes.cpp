#include "sinks/mongodb/target_writes.h"

#include <algorithm>

#include "bson/match_ids.h"
#include "sinks/mongodb/stored_form.h"

namespace leafcutter::mongo_sink {
namespace {

using bson::Builder;

// The driver copies each command, so small ones keep memory low; they cost the server no more.
constexpr std::size_t command_bytes = mebibyte;
constexpr std::size_t most_statements = 50'000;
constexpr std::size_t largest_statement = 16 * mebibyte;

bool has_empty_timestamp(bson::Document document) {
  return std::ranges::any_of(document, [](const bson::Element& field) {
    return field.value.type == bson::Type::timestamp && field.value.as_integer() == 0;
  });
}

Builder& open_query(Builder& statements, bson::Value id) {
  return statements.open("").open("q").value("_id", id);
}

std::size_t size_of(bson::Value id) { return 2 * id.bytes.size(); }
std::size_t size_of(const Write* removal) { return removal->id.bytes.size(); }
std::size_t size_of(const Put* put) { return put->document.bytes().size(); }
std::size_t size_of(std::span<const bson::Value> /*run*/) { return command_bytes; }

/// Runs of ids that each fit into a statement.
std::vector<std::span<const bson::Value>> in_runs(std::span<const bson::Value> ids) {
  std::vector<std::span<const bson::Value>> runs;
  while (!ids.empty()) {
    std::size_t count = 0;
    for (std::size_t bytes = 0; count < ids.size() && bytes < command_bytes; ++count) {
      bytes += ids[count].bytes.size() + 8;
    }
    runs.push_back(ids.first(count));
    ids = ids.subspan(count);
  }
  return runs;
}

}  // namespace

TargetWrites::TargetWrites(const Destination& destination, Transactions& transactions,
                           std::span<const Write> writes)
    : transactions_(transactions),
      target_(destination.claimed(writes.front().route->target)),
      deletes_softly_(destination.deletes_softly()) {
  puts_.reserve(writes.size());
  for (const Write& write : writes) {
    if (!write.document) {
      if (write.redaction != nullptr) redactions_.push_back(&write);
      if (write.deleted_at) removals_.push_back(&write);
    } else if (deletes_softly_) {
      stored_forms_.push_back(soft_form(*write.document, write.deleted_at));
      puts_.push_back({write.id, stored_forms_.back().view(), write.guess});
    } else {
      puts_.push_back({write.id, *write.document, write.guess});
    }
  }
}

template <class Items, class Append>
Result<> TargetWrites::send_statements(std::string_view verb, std::string_view list,
                                       const Items& items, Append append) {
  for (auto next = items.begin(); next != items.end();) {
    Builder command;
    command.reserve(
        std::min<std::size_t>(command_bytes + 64 * kibibyte, 4 * kibibyte * items.size()));
    // Without the UUID, a target that was dropped would come back holding only later changes.
    command.text(verb, target_.name.collection)
        .binary("collectionUUID", target_.uuid, mongo::uuid_subtype);
    command.open_array(list);
    for (std::size_t count = 0; next != items.end() && count < most_statements; ++next, ++count) {
      if (count > 0 && command.size() + size_of(*next) > command_bytes) break;
      append(command, *next);
    }
    LC_TRY(transactions_.write(target_.name.database, command.close()));
  }
  return {};
}

void TargetWrites::Plan::rewrite(const Put& put) {
  displaced.push_back(put.id);
  inserts.push_back(&put);
}

void TargetWrites::Plan::replace(const Put& put) {
  // A replacement names the key twice.
  if (put.document.bytes().size() + put.id.bytes.size() > largest_statement) return rewrite(put);
  replacements.push_back(&put);
}

Result<bool> TargetWrites::send(Method method) {
  Plan plan;
  std::vector<const Put*> unknown;
  for (const Put& put : puts_) {
    if (method == Method::rewrite) {
      plan.rewrite(put);
    } else if (put.guess == Guess::different) {
      plan.replace(put);
    } else if (put.guess == Guess::absent && method == Method::by_guess) {
      plan.inserts.push_back(&put);
    } else {
      unknown.push_back(&put);
    }
  }
  // First, so that a unique value or a key under a collation is free for its next holder.
  LC_TRY(remove());
  LC_TRY(redact(method));
  LC_TRY(probe(unknown, plan));
  LC_TRY(carry_out(plan));
  return plan.met_surprise;
}

Result<> TargetWrites::carry_out(const Plan& plan) {
  LC_TRY(delete_ids(plan.displaced));
  LC_TRY(
      send_statements("update", "updates", plan.replacements, [](Builder& updates, const Put* put) {
        open_query(updates, put->id)
            .close()
            .document("u", put->document)
            .boolean("upsert", true)
            .close();
      }));
  LC_TRY(send_statements(
      "insert", "documents", plan.inserts,
      [](Builder& documents, const Put* put) { documents.document("", put->document); }));
  LC_TRY(restore_empty_timestamps(plan.replacements));
  return restore_empty_timestamps(plan.inserts);
}

Result<> TargetWrites::redact(Method method) {
  std::vector<bson::Value> ids;
  ids.reserve(redactions_.size());
  for (const Write* write : redactions_) ids.push_back(write->id);
  auto write = redactions_.begin();
  for (const auto run : in_runs(ids)) {
    LC_ASSIGN(const Documents found, transactions_.queries(target_.name).find_by_ids(run));
    if (!found.complete) return Failure({Remedy::reject, "too large to read back at once"});
    std::deque<bson::OwnedDocument> documents;
    std::deque<Put> puts;
    Plan plan;
    for (const std::optional<bson::Document>& stored : bson::match_ids(run, found.documents)) {
      const FieldRules& rules = *(*write++)->redaction;
      if (!stored) continue;
      const bson::Document kept =
          documents.emplace_back(redacted(*stored, rules, deletes_softly_)).view();
      if (kept == *stored) continue;
      const Put& put = puts.emplace_back(kept["_id"], kept, Guess::different);
      method == Method::rewrite ? plan.rewrite(put) : plan.replace(put);
    }
    LC_TRY(carry_out(plan));
  }
  return {};
}

Result<> TargetWrites::withdraw() {
  std::vector<bson::Value> ids;
  ids.reserve(puts_.size());
  for (const Put& put : puts_) ids.push_back(put.id);
  return delete_ids(ids);
}

Result<> TargetWrites::probe(std::span<const Put* const> puts, Plan& plan) {
  if (puts.empty()) return {};
  std::vector<bson::Value> ids;
  ids.reserve(puts.size());
  for (const Put* put : puts) ids.push_back(put->id);
  auto put = puts.begin();
  for (const auto run : in_runs(ids)) {
    LC_ASSIGN(const Documents found, transactions_.queries(target_.name).find_by_ids(run));
    for (const std::optional<bson::Document>& stored : bson::match_ids(run, found.documents)) {
      const Put& wanted = **put++;
      plan.met_surprise = plan.met_surprise || (stored && wanted.guess == Guess::absent);
      if (!stored && found.complete) {
        plan.inserts.push_back(&wanted);
      } else if (!stored || (*stored)["_id"] != wanted.id) {
        plan.rewrite(wanted);
      } else if (*stored != wanted.document) {
        plan.replace(wanted);
      }
    }
  }
  return {};
}

Result<> TargetWrites::delete_ids(std::span<const bson::Value> ids) {
  return send_statements("delete", "deletes", in_runs(ids), [](Builder& deletes, auto run) {
    mongo::append_id_filter(deletes.open("").open("q"), run);
    deletes.close().int32("limit", 0).close();
  });
}

Result<> TargetWrites::remove() {
  if (deletes_softly_) {
    return send_statements("update", "updates", removals_,
                           [](Builder& updates, const Write* write) {
                             open_query(updates, write->id)
                                 .open(deleted_at_field)
                                 .boolean("$exists", false)
                                 .close()
                                 .close();
                             updates.open("u")
                                 .open("$set")
                                 .date(deleted_at_field, *write->deleted_at)
                                 .close()
                                 .close()
                                 .close();
                           });
  }
  std::vector<bson::Value> ids;
  std::vector<bson::Value> collated_ids;
  for (const Write* write : removals_) {
    const bool may_hold_text = write->id.is_container() || !write->id.as_string().empty();
    (target_.has_collation && may_hold_text ? collated_ids : ids).push_back(write->id);
  }
  LC_TRY(delete_ids(ids));
  // Removing "a" must spare its successor "A". The hash is the one comparison that ignores
  // collation.
  return send_statements("delete", "deletes", collated_ids, [](Builder& deletes, bson::Value id) {
    open_query(deletes, id).open("$expr").open_array("$eq");
    deletes.open("").text("$toHashedIndexKey", "$_id").close();
    deletes.open("").open("$toHashedIndexKey").value("$literal", id).close().close();
    deletes.close().close().close().int32("limit", 0).close();
  });
}

Result<> TargetWrites::restore_empty_timestamps(std::span<const Put* const> puts) {
  // The server fills in a top-level Timestamp(0, 0), except when a pipeline writes it.
  std::vector<const Put*> altered;
  std::ranges::copy_if(puts, std::back_inserter(altered), has_empty_timestamp, &Put::document);
  return send_statements("update", "updates", altered, [](Builder& updates, const Put* put) {
    open_query(updates, put->id).close().open_array("u").open("").open("$replaceWith");
    updates.document("$literal", put->document).close().close().close().close();
  });
}

}  // namespace leafcutter::mongo_sink
