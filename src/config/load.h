#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "config/config.h"

namespace leafcutter {

using Environment = std::function<std::optional<std::string>(const std::string& name)>;

/// `file` names the text in messages, and gives the defaults and the folder of relative paths.
/// Every error has Cause::bad_input, starts with file and line, and quotes no secret.
[[nodiscard]] Result<Config> parse_config(std::string_view text, const std::filesystem::path& file,
                                          const Environment& environment);

[[nodiscard]] Result<Config> load_config(const std::filesystem::path& file);

}  // namespace leafcutter
