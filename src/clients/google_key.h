#pragma once

#include <string>

#include "base/error.h"
#include "config/destinations.h"

namespace leafcutter::google_cloud {

inline constexpr const char* default_file_variable = "GOOGLE_APPLICATION_CREDENTIALS";

/// What Module::credentials takes. `default_file`, which may be null, is only checked. Both are
/// checked here because the library's complaints may quote a key, and do not tell what will pass.
[[nodiscard]] Result<std::string> read_key(const BigQuerySinkConfig& settings,
                                           const char* default_file);

/// Else the library signs tokens itself, which Google's other clients avoid for BigQuery. It sets a
/// variable, so call it before there are threads.
void ask_for_oauth_tokens();

}  // namespace leafcutter::google_cloud
