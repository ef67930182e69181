#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "ports/store.h"
#include "state/editor.h"

/// A parked key is up to three entries under `parked/SINK/`: itself at `id/HASH`, and that hash at
/// `number/NUMBER` and `due/TIME/NUMBER`. Its counts are in the head.
namespace leafcutter::server_state {

/// What is to be stored for `given`, in place of `stored`.
using Revision = std::function<std::optional<ParkedKey>(const ParkedKey& given,
                                                        std::optional<ParkedKey> stored)>;

/// Revises some keys in one commit. It outlasts the attempts at that, and reads the keys again only
/// if some have been edited: else a busy holder would win every race against a command.
class ParkingEdit {
 public:
  ParkingEdit(std::span<const ParkedKey> keys, Revision revision);

  [[nodiscard]] Result<> apply(Draft& draft);

 private:
  std::span<const ParkedKey> keys_;
  Revision revision_;
  std::vector<std::string> places_;
  Entries stored_;
  std::optional<std::int64_t> read_at_edit_;
};

/// See Store::due and Store::parked.
[[nodiscard]] Result<std::vector<ParkedKey>> read_due(Draft& draft, const std::string& sink,
                                                      WallTime now, std::size_t limit);
[[nodiscard]] Result<std::vector<ParkedKey>> read_parked(Draft& draft, const std::string& sink,
                                                         std::int64_t after, std::size_t limit);

}  // namespace leafcutter::server_state
