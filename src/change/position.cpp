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

std::string_view token_stem(std::string_view data) {
  // In hex digits. The server's key encoding gives each value a tag that tells its length.
  constexpr std::size_t time_length = 18;
  constexpr std::size_t uuid_length = 38;
  constexpr unsigned one_byte_number = 0x2b;
  std::size_t end = time_length;
  // The token's version and type, and the place in the transaction.
  for (int number = 0; number < 3 && end + 2 <= data.size(); ++number) {
    unsigned tag = 0;
    std::from_chars(&data[end], &data[end] + 2, tag, 16);
    end += 2 + (tag >= one_byte_number ? 2 * (tag - one_byte_number + 1) : 0);
  }
  end += 2;  // Whether it is an invalidation.
  if (end < data.size() && data.substr(end).starts_with("5A1004")) end += uuid_length;
  return data.substr(0, end);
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
