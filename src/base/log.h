#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <string_view>

/// Logs go to standard error, from any thread. Never pass a document value or a URI.
namespace leafcutter::log {

enum class Level : std::uint8_t { debug, info, warning, error, off };

void set_level(Level level);

/// Control characters in the text are escaped, so a name cannot forge a line.
void write(Level level, fmt::string_view format, fmt::format_args arguments);

/// Keeps `line` below the logs on a terminal; an empty one removes it.
void set_footer(std::string_view line);

template <class... Args>
void debug(fmt::format_string<Args...> format, const Args&... arguments) {
  write(Level::debug, format.get(), fmt::make_format_args(arguments...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, const Args&... arguments) {
  write(Level::info, format.get(), fmt::make_format_args(arguments...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, const Args&... arguments) {
  write(Level::warning, format.get(), fmt::make_format_args(arguments...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, const Args&... arguments) {
  write(Level::error, format.get(), fmt::make_format_args(arguments...));
}

}  // namespace leafcutter::log
