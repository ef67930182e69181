#pragma once

#include <cstdint>
#include <expected>
#include <string>
#include <utility>

#include "base/time.h"

namespace leafcutter {

/// What the engine should do next. A port classifies; it never retries.
enum class Remedy : std::uint8_t {
  retry,   ///< May pass by itself.
  reject,  ///< A document does not fit.
  halt,    ///< Needs a person, unless the engine has a cure for the cause.
};

/// The causes that some caller treats in a way of their own.
enum class Cause : std::uint8_t {
  other,
  bad_input,            ///< The file or the command line is wrong: exit status 2.
  history_lost,         ///< The oplog no longer reaches back to the position.
  collection_replaced,  ///< The source collection that was asked for is gone or is another one.
  target_gone,          ///< A target was removed after it was claimed.
  superseded,           ///< Another process has taken over these keys.
  conflict,             ///< A reject that may fit once other documents have changed.
};

struct Error {
  Remedy remedy = Remedy::halt;
  std::string message;  ///< What failed and where. No secrets, no document values.
  std::string hint;     ///< What the operator can do.
  Cause cause = Cause::other;
  int code = 0;            ///< The server's own number for it, for the adapter that asked.
  Duration retry_after{};  ///< The least pause that the server asks for.

  [[nodiscard]] std::string text() const { return hint.empty() ? message : message + "; " + hint; }
};

template <class T = void>
using Result = std::expected<T, Error>;

using Failure = std::unexpected<Error>;

[[nodiscard]] inline Failure retry(std::string message, std::string hint = {}) {
  return Failure({Remedy::retry, std::move(message), std::move(hint)});
}

[[nodiscard]] inline Failure halt(std::string message, std::string hint = {},
                                  Cause cause = Cause::other) {
  return Failure({Remedy::halt, std::move(message), std::move(hint), cause});
}

[[nodiscard]] inline Failure bad_input(std::string message, std::string hint = {}) {
  return halt(std::move(message), std::move(hint), Cause::bad_input);
}

}  // namespace leafcutter

#define LC_JOIN_TOKENS(a, b) a##b
#define LC_JOIN(a, b) LC_JOIN_TOKENS(a, b)

/// Returns the error of a failed Result from the calling function.
#define LC_TRY(...)                                                \
  do {                                                             \
    if (auto lc_outcome = (__VA_ARGS__); !lc_outcome) {            \
      return ::leafcutter::Failure(std::move(lc_outcome).error()); \
    }                                                              \
  } while (false)

/// The same, and otherwise gives the value to `target`, which may be a declaration.
// NOLINTBEGIN(bugprone-macro-parentheses): a declaration cannot stand in parentheses.
#define LC_ASSIGN(target, ...)                                                      \
  auto LC_JOIN(lc_result_, __LINE__) = (__VA_ARGS__);                               \
  if (!LC_JOIN(lc_result_, __LINE__)) {                                             \
    return ::leafcutter::Failure(std::move(LC_JOIN(lc_result_, __LINE__)).error()); \
  }                                                                                 \
  target = *std::move(LC_JOIN(lc_result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
