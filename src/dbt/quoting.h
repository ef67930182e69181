#pragma once

#include <string>
#include <string_view>

namespace leafcutter::dbt {

/// A string for use inside `{{ }}`.
[[nodiscard]] std::string jinja_string(std::string_view text);

/// A YAML value that is still `text` after dbt has put it through Jinja.
[[nodiscard]] std::string yaml_string(std::string_view text);

}  // namespace leafcutter::dbt
