#include "dbt/quoting.h"

#include <fmt/format.h>
#include <yaml-cpp/emitter.h>

namespace leafcutter::dbt {

std::string jinja_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    // Braces too, since dbt looks for blocks in a file before Jinja reads it.
    if (byte < ' ' || c == '{' || c == '}') {
      literal += fmt::format("\\x{:02x}", byte);
      continue;
    }
    if (c == '"' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

std::string yaml_string(std::string_view text) {
  YAML::Emitter value;
  value << YAML::DoubleQuoted
        << (text.contains('{') ? "{{ " + jinja_string(text) + " }}" : std::string(text));
  return value.c_str();
}

}  // namespace leafcutter::dbt
