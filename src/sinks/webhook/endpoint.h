#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "clients/http.h"
#include "config/destinations.h"

namespace leafcutter::webhook {

/// The value of `webhook-signature`, as the Standard Webhooks specification defines it.
[[nodiscard]] std::string signature(std::string_view key, std::string_view id,
                                    std::string_view timestamp, std::string_view body);

/// Where a receiver listens, and what its answers mean.
class Endpoint {
 public:
  /// The settings outlive it.
  explicit Endpoint(const WebhookSinkConfig& settings);

  /// One attempt, signed with the time now. Remedy::reject says that the body is at fault, and the
  /// error's code is the status.
  [[nodiscard]] Result<> post(std::string_view id, std::string_view body);

 private:
  const WebhookSinkConfig& settings_;
  http::Client client_;
  std::string content_type_ = "application/json";
  std::vector<std::string> own_headers_;
};

}  // namespace leafcutter::webhook
