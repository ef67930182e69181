#pragma once

#include <string>

#include "config/values.h"

/// The keys that all sinks over HTTP share.
namespace leafcutter::config {

/// `own` and the keys that read_http_access reads.
[[nodiscard]] Words with_http_keys(Words own);

[[nodiscard]] Result<Duration> read_timeout(const Node& node);

[[nodiscard]] std::optional<std::string> aws_variable(const std::string& name);

/// `aws_service` is the default of that key; if it is empty, the file must name one. AWS keys that
/// the file lacks come from the three usual variables, and from nowhere else.
[[nodiscard]] Result<HttpAccess> read_http_access(const Node& sink, std::string_view aws_service,
                                                  const Environment& environment = aws_variable);

/// An http or https URL that agrees with `access`. It may hold `user:password@`.
[[nodiscard]] Result<std::string> read_http_url(const Node& node, const HttpAccess& access);

}  // namespace leafcutter::config
