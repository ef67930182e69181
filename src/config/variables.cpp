#include "config/variables.h"

#include <algorithm>
#include <cctype>

namespace leafcutter::config {
namespace {

constexpr int deepest_default = 8;
constexpr std::size_t longest_value = mebibyte;
constexpr const char* syntax = "write ${NAME} or ${NAME:-default}, or $${ for a literal ${";

/// Braces nest, so that a default can be `{db}.{collection}` or another variable.
std::size_t closing_brace(std::string_view text) {
  int open = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '{') ++open;
    if (text[at] == '}' && --open == 0) return at;
  }
  return std::string_view::npos;
}

bool is_variable_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

struct Expander {
  std::string_view whole;
  const Location& location;
  const Environment& environment;

  [[nodiscard]] Result<std::string> expand(std::string_view text, int depth) const {
    std::string out;
    for (std::size_t at = text.find("${"); at != std::string_view::npos; at = text.find("${")) {
      out += text.substr(0, at);
      if (at > 0 && text[at - 1] == '$') {
        out += '{';
        text.remove_prefix(at + 2);
        continue;
      }
      text.remove_prefix(at);
      const std::size_t end = closing_brace(text);
      if (end == std::string_view::npos) return location.refuse("a ${ is not closed", syntax);
      LC_ASSIGN(const std::string value, look_up(text.substr(2, end - 2), depth));
      out += value;
      if (out.size() > longest_value) {
        return location.refuse("a value grows beyond 1MiB", "check the variables that it names");
      }
      text.remove_prefix(end + 1);
    }
    return out.append(text);
  }

  [[nodiscard]] Result<std::string> look_up(std::string_view reference, int depth) const {
    const std::size_t separator = reference.find(":-");
    const std::string name(reference.substr(0, separator));
    if (!is_variable_name(name) || depth > deepest_default) {
      return location.refuse("a ${...} is malformed", syntax);
    }
    const std::optional<std::string> value = environment(name);
    if (separator != std::string_view::npos && (!value || value->empty())) {
      return expand(reference.substr(separator + 2), depth + 1);
    }
    if (value) return *value;
    // Inside a longer value, ${lower} may be a piece of a password.
    if (whole != "${" + name + "}" &&
        std::ranges::any_of(name, [](unsigned char c) { return std::islower(c); })) {
      return location.refuse("an environment variable in this value is not set", syntax);
    }
    return location.refuse("the environment variable " + name + " is not set",
                           "set it, or give a default: ${" + name + ":-default}");
  }
};

}  // namespace

Result<std::string> expand_variables(std::string_view text, const Location& location,
                                     const Environment& environment) {
  return Expander{text, location, environment}.expand(text, 0);
}

}  // namespace leafcutter::config
