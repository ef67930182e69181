#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "bson/view.h"

/// The one place that maps MongoDB's errors to a remedy and advice. The server's own text quotes
/// commands and values, so only its code and the code's name are passed on.
namespace leafcutter::mongo {

namespace code {
inline constexpr int lock_timeout = 24;
inline constexpr int namespace_not_found = 26;
inline constexpr int namespace_exists = 48;
inline constexpr int write_conflict = 112;
inline constexpr int validation_failed = 121;
inline constexpr int snapshot_unavailable = 246;
inline constexpr int stream_fatal = 280;
inline constexpr int object_too_large = 10334;
inline constexpr int duplicate_key = 11000;
/// Ours, for a reply that did not come in time.
inline constexpr int socket_timeout = -1;
}  // namespace code

/// From a reply or one of its write errors. A code that is not known to pass or to need a person
/// gives Remedy::reject: the server refuses what this one command holds.
[[nodiscard]] Error server_error(bson::Document reply);
[[nodiscard]] Error write_concern_error(bson::Document error);
[[nodiscard]] Error login_error(std::string_view driver_message);
[[nodiscard]] Error network_error(std::string_view driver_message);

/// Adds what was being done, and for a missing privilege which one.
[[nodiscard]] Error naming_command(Error error, const std::string& database,
                                   bson::Document command);

/// For a command that holds no document that could be set aside.
template <class T>
[[nodiscard]] Result<T> halting_on_reject(Result<T> result) {
  if (!result && result.error().remedy == Remedy::reject) result.error().remedy = Remedy::halt;
  return result;
}

}  // namespace leafcutter::mongo
