#include "sinks/redis/batch_encoder.h"

#include <algorithm>

#include "base/bytes.h"
#include "sinks/redis/keys.h"
#include "sinks/redis/stored_form.h"

namespace leafcutter::redis {

BatchEncoder::BatchEncoder(Server& server, Deletes deletes, std::optional<Duration> ttl)
    : server_(server), deletes_(deletes), ttl_ms_(ttl ? std::to_string(ttl->count()) : "") {}

Result<> BatchEncoder::encode(std::span<const Write> writes, const Marks& marks,
                              Transaction& transaction) {
  sort(writes, marks, transaction.changed_marks);
  LC_TRY(amend(transaction.commands));
  // First, since a key that belonged to no `_id` may be a document's from this batch on.
  removals_.append_to(transaction.commands);
  for (std::span<const Keyed> rest = puts_; !rest.empty();) {
    const std::size_t count = std::min(rest.size(), keys_per_command);
    put(rest.first(count), transaction.commands);
    rest = rest.subspan(count);
  }
  if (value_.capacity() > mebibyte) std::string().swap(value_);
  return {};
}

void BatchEncoder::sort(std::span<const Write> writes, const Marks& marks, Marks& changed) {
  puts_.clear();
  amendments_.clear();
  amended_keys_.clear();
  removals_.clear();
  const Route* route = nullptr;
  const Mark* mark = nullptr;
  for (const Write& write : writes) {
    const std::string& target = write.route->target;
    if (std::exchange(route, write.route) != write.route) {
      mark = &(changed.contains(target) ? changed : marks).at(target);
    }
    if (write.document) {
      if (mark->key_type == bson::KeyType::none && bson::key_type_of(write.id) != mark->key_type) {
        Mark& typed = changed[target] = *mark;
        typed.key_type = bson::key_type_of(write.id);
        mark = &typed;
      }
      puts_.push_back({&write, mark->key_type});
    } else if (!name_key(target, write.id, mark->key_type, key_)) {
      continue;
    } else if (write.deleted_at && deletes_ != Deletes::soft) {
      removals_.add(key_);
    } else {
      amendments_.push_back(&write);
      amended_keys_.push_back(key_);
    }
  }
}

void BatchEncoder::put(std::span<const Keyed> puts, Commands& commands) {
  if (ttl_ms_.empty()) {
    commands.begin(1 + 2 * puts.size());
    commands.argument("MSET");
  }
  for (const auto& [write, bare] : puts) {
    name_document(write->route->target, write->id, bare, key_);
    value_.clear();
    append_value(*write->document, deletes_, value_);
    if (write->deleted_at) mark_as_deleted(value_, *write->deleted_at);
    if (ttl_ms_.empty()) {
      commands.argument(key_);
      commands.argument(value_);
    } else {
      commands.add({"SET", key_, value_, "PX", ttl_ms_});
    }
  }
}

Result<> BatchEncoder::amend(Commands& commands) {
  if (amendments_.empty()) return {};
  LC_ASSIGN(const Values stored, server_.values(amended_keys_));
  if (stored.size() < amendments_.size()) {
    return Failure({Remedy::reject, "the documents to be marked do not fit into one batch"});
  }
  for (std::size_t at = 0; at < stored.size(); ++at) {
    if (!stored[at]) continue;
    const std::optional<std::string> value = amended(*stored[at], *amendments_[at], deletes_);
    if (!value) {
      removals_.add(amended_keys_[at]);
    } else if (*value != *stored[at]) {
      // Without XX, one that has just expired would come back and never expire.
      commands.add({"SET", amended_keys_[at], *value, "XX", "KEEPTTL"});
    }
  }
  return {};
}

}  // namespace leafcutter::redis
