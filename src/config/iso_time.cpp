#include "config/iso_time.h"

#include <sstream>

namespace leafcutter::config {

std::optional<WallTime> parse_iso_time(std::string text) {
  constexpr std::size_t date_length = 10;
  // The library would take 01-02-03 as a day in the year 1.
  if (text.size() < date_length || text[4] != '-') return std::nullopt;
  if (text.size() > date_length && text[date_length] == ' ') text[date_length] = 'T';
  for (const char* format :
       {"%F", "%FT%TZ", "%FT%T%Ez", "%FT%T%z", "%FT%RZ", "%FT%R%Ez", "%FT%R%z"}) {
    std::istringstream stream(text);
    std::chrono::sys_time<std::chrono::microseconds> time;
    if (std::chrono::from_stream(stream, format, time) &&
        stream.peek() == std::istringstream::traits_type::eof()) {
      return std::chrono::floor<Duration>(time);
    }
  }
  return std::nullopt;
}

}  // namespace leafcutter::config
