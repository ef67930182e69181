#include "state/table.h"

#include "base/text.h"

namespace leafcutter::server_state {

std::string key_part(std::string_view bytes) {
  std::string part;
  for (const char c : bytes) {
    const bool is_plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
                          (c >= '0' && c <= '9') || std::string_view("_-.").contains(c);
    part += is_plain ? std::string(1, c) : '%' + hex({&c, 1});
  }
  return part;
}

std::string end_of(std::string prefix) {
  ++prefix.back();
  return prefix;
}

}  // namespace leafcutter::server_state
