#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ports/source.h"

namespace leafcutter {

enum class Presence : std::uint8_t {
  missing,
  found,
  refused,  ///< The stages fail on it.
};

struct Answer {
  Presence presence = Presence::missing;
  bson::Document document;
};

struct Answers {
  Buffers buffers;
  std::vector<Answer> each;  ///< In the order of the ids.
  std::size_t found = 0;
  ClusterTime reached;
  bool complete = true;  ///< If not, ask again for fewer: what is missing may well exist.
};

/// Asks the source for distinct `ids`. One document that the stages fail on stops no other.
/// With a `given` document for each, those are put through the stages instead of what it has now.
[[nodiscard]] Result<Answers> look_up(Source& source, const Read& read, bson::Document stages,
                                      std::span<const bson::Value> ids,
                                      std::span<const bson::Document> given = {});

/// Those of `ids` that the source does not certainly have under `stages`.
[[nodiscard]] Result<std::vector<bson::OwnedValue>> lacking(Source& source, Read read,
                                                            bson::Document stages,
                                                            std::vector<bson::OwnedValue> ids);

/// Turns the failure of a read whose collection has been replaced into no value.
template <class T>
[[nodiscard]] Result<std::optional<T>> unless_replaced(Result<T> result) {
  if (result) return *std::move(result);
  if (result.error().cause == Cause::collection_replaced) return std::nullopt;
  return Failure(std::move(result).error());
}

[[nodiscard]] std::vector<bson::Value> views_of(std::span<const bson::OwnedValue> ids);

}  // namespace leafcutter
