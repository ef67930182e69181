#include "change/position.h"

#include <charconv>

namespace leafcutter {

std::optional<Position> Position::from_token(std::string_view data) {
  constexpr std::string_view timestamp_tag = "82";
  constexpr std::size_t time_end = timestamp_tag.size() + 16;
  if (data.size() < time_end || data.size() % 2 != 0 || !data.starts_with(timestamp_tag) ||
      data.find_first_not_of("0123456789ABCDEF") != std::string_view::npos) {
    return std::nullopt;
  }
  Position position{.token = std::string(data)};
  std::from_chars(&data[timestamp_tag.size()], &data.front() + time_end, position.time.ticks, 16);
  return position;
}

void Position::advance_to(const Position& other) {
  if (other.time > time) {
    *this = other;
  } else if (other.time == time) {
    token = std::max(token, other.token);
    settled = settled || other.settled;
  }
}

}  // namespace leafcutter
