#include "bson/match_ids.h"

#include "base/key_index.h"
#include "bson/identity.h"

namespace leafcutter::bson {

std::vector<std::optional<Document>> match_ids(std::span<const Value> ids,
                                               std::span<const Document> documents) {
  KeyIndex index(ids.size());
  const auto slot_of = [&](Value id) -> std::uint32_t& {
    return index.slot(id_hash(id), [&](std::uint32_t at) { return same_id(ids[at], id); });
  };
  for (std::uint32_t at = 0; at < ids.size(); ++at) slot_of(ids[at]) = at;
  std::vector<std::optional<Document>> matched(ids.size());
  for (const Document document : documents) {
    if (const std::uint32_t at = slot_of(document["_id"]); at != KeyIndex::absent)
      matched[at] = document;
  }
  return matched;
}

}  // namespace leafcutter::bson
