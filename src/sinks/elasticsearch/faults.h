#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

/// What the server's errors mean. Their reasons quote values, so none is passed on.
namespace leafcutter::search {

/// Of one item of a request.
struct ItemFault {
  std::size_t item = 0;
  int status = 0;
  std::string type;
  std::string reason;
  std::string inner_reason;
};

/// Cause::target_gone says that the alias or the index is not there.
[[nodiscard]] Error meaning_of(const ItemFault& fault, std::string_view target);

/// Makes a 429 a reject if its reason shows that the request would not fit even an idle node. The
/// error keeps its code, and is about all that was sent, also if it came for one item.
void note_excess(std::string_view reason, Error& error);

/// A hint, for a type of error that passes whatever its status.
[[nodiscard]] std::optional<std::string_view> reason_to_wait(std::string_view type);

/// `type`, unless something other than the server has made it up.
[[nodiscard]] std::string_view type_name(std::string_view type);

[[nodiscard]] inline Failure unreadable_reply() {
  return retry("the server's reply cannot be read", "check what stands between it and Leafcutter");
}

}  // namespace leafcutter::search
