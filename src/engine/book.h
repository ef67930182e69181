#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "change/record.h"
#include "engine/change.h"

namespace leafcutter {

/// What has changed in a book, on its way to being saved.
struct BookChanges {
  CheckpointUpdate update;
  std::uint64_t version = 0;
  std::vector<std::string> news;  ///< To tell the operator once it is saved.
  bool is_pressing = false;       ///< It is more than a move of the position.
};

/// One sink's progress, as its delivery sees it.
class Book {
 public:
  virtual ~Book() = default;

  [[nodiscard]] virtual std::uint64_t epoch() const = 0;
  virtual void apply(const Mark& mark) = 0;
  [[nodiscard]] virtual bool has_changes() const = 0;
  [[nodiscard]] virtual BookChanges take_changes() = 0;
};

}  // namespace leafcutter
