#include "engine/lookup.h"

#include "base/bytes.h"
#include "bson/match_ids.h"

namespace leafcutter {
namespace {

Result<> ask(Source& source, const Read& read, bson::Document stages,
             std::span<const bson::Value> ids, std::span<const bson::Document> given,
             std::size_t offset, Answers& answers) {
  auto reply = given.empty() ? source.lookup(read, stages, ids)
                             : source.evaluate(read, stages, given.subspan(offset, ids.size()));
  if (reply) {
    for (const std::optional<bson::Document>& document : bson::match_ids(ids, reply->documents)) {
      if (document) answers.each[offset] = {Presence::found, *document};
      ++offset;
    }
    answers.found += reply->documents.size();
    answers.reached = reply->reached;
    answers.buffers.take(std::move(reply->buffers));
    answers.complete = answers.complete && reply->complete;
    return {};
  }
  if (reply.error().remedy != Remedy::reject) return Failure(std::move(reply).error());
  if (ids.size() == 1) {
    answers.each[offset].presence = Presence::refused;
    return {};
  }
  const std::size_t half = ids.size() / 2;
  LC_TRY(ask(source, read, stages, ids.first(half), given, offset, answers));
  if (answers.buffers.bytes > 16 * mebibyte) answers.complete = false;
  if (!answers.complete) return {};
  return ask(source, read, stages, ids.subspan(half), given, offset + half, answers);
}

}  // namespace

Result<Answers> look_up(Source& source, const Read& read, bson::Document stages,
                        std::span<const bson::Value> ids, std::span<const bson::Document> given) {
  Answers answers{.each = std::vector<Answer>(ids.size())};
  if (!ids.empty()) LC_TRY(ask(source, read, stages, ids, given, 0, answers));
  return answers;
}

Result<std::vector<bson::OwnedValue>> lacking(Source& source, Read read, bson::Document stages,
                                              std::vector<bson::OwnedValue> ids) {
  if (read.uuid.empty()) return ids;
  read.ids_only = true;
  LC_ASSIGN(const Answers answers, look_up(source, read, stages, views_of(ids)));
  std::vector<bson::OwnedValue> lacked;
  for (std::size_t at = 0; at < ids.size(); ++at) {
    if (answers.each[at].presence != Presence::found) lacked.push_back(std::move(ids[at]));
  }
  return lacked;
}

std::vector<bson::Value> views_of(std::span<const bson::OwnedValue> ids) {
  std::vector<bson::Value> views;
  views.reserve(ids.size());
  for (const bson::OwnedValue& id : ids) views.push_back(id.view());
  return views;
}

}  // namespace leafcutter
