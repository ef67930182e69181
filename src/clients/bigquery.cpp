#include "clients/bigquery.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "bson/from_json.h"
#include "bson/json.h"
#include "clients/google_key.h"

namespace leafcutter::bigquery {
namespace {

using namespace std::chrono_literals;
using google_cloud::Code;

constexpr const char* needed_roles =
    "give the account the roles BigQuery Data Editor and BigQuery Job User";

Error refusal_of(const std::string& url, const http::Reply& reply) {
  constexpr std::size_t longest_quote = 500;
  constexpr std::array<std::string_view, 4> passing{"backendError", "internalError",
                                                    "jobBackendError", "jobInternalError"};
  constexpr std::array<std::string_view, 3> quotas{"rateLimitExceeded", "jobRateLimitExceeded",
                                                   "quotaExceeded"};
  Error error = http::refusal(url, reply);
  const auto body = bson::from_plain_json(reply.body).value_or(bson::OwnedDocument());
  const std::string_view reason = body["error"]["errors"]["0"]["reason"].as_string();
  if (const std::string_view message = body["error"]["message"].as_string(); !message.empty()) {
    error.message =
        fmt::format("BigQuery answered {}: {}", reply.status, message.substr(0, longest_quote));
  }
  const bool is_quota = reply.status == 429 || std::ranges::contains(quotas, reason);
  // A table takes five changes in ten seconds.
  if (is_quota) error.retry_after = std::max<Duration>(error.retry_after, 2s);
  if (is_quota || std::ranges::contains(passing, reason)) {
    error.remedy = Remedy::retry;
    error.hint.clear();
  } else if (reply.status == 403) {
    error.hint = reason == "accessDenied" ? needed_roles : "";
  } else if (error.remedy == Remedy::reject) {
    error.remedy = Remedy::halt;
  }
  return error;
}

}  // namespace

Result<std::unique_ptr<Service>> Service::open(const BigQuerySinkConfig& settings) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no variable is set once there are threads.
  const char* const default_file = std::getenv(google_cloud::default_file_variable);
  LC_ASSIGN(const std::string key, google_cloud::read_key(settings, default_file));
  LC_ASSIGN(const google_cloud::Module* module, google_cloud::load_module());
  return std::make_unique<Service>(
      settings, *module,
      settings.endpoint ? nullptr : module->credentials(key, http::system_authorities()));
}

Service::Service(const BigQuerySinkConfig& own, const google_cloud::Module& module,
                 std::unique_ptr<google_cloud::Credentials> credentials)
    : settings(own),
      module_(module),
      credentials_(std::move(credentials)),
      project_url_(fmt::format(
          "{}/bigquery/v2/projects/{}/",
          own.endpoint ? "http://" + own.endpoint->rest : "https://bigquery.googleapis.com",
          own.project)) {}

Result<google_cloud::Token> Service::token() {
  if (!credentials_) return google_cloud::Token();
  auto token = credentials_->token();
  if (token) return *std::move(token);
  // The message is left out, since it may quote a credentials file.
  const google_cloud::Status& status = token.error();
  const bool is_refused = status.code == Code::invalid_argument ||
                          status.code == Code::unauthenticated ||
                          status.code == Code::permission_denied;
  const bool has_key = !settings.credentials.empty();
  return Failure(
      {.remedy = is_refused ? Remedy::halt : Remedy::retry,
       .message = fmt::format(
           "no access token was to be had with {} ({})",
           has_key ? settings.credentials.string() : "Google's default credentials", status.name),
       .hint = has_key ? "check that the key is whole, and has not been disabled"
                       : "name a service account's key in \"credentials\", or run: gcloud auth "
                         "application-default login"});
}

Result<http::Reply> Service::send(const http::Request& request) {
  std::unique_lock guard(mutex_);
  if (idle_.empty()) idle_.emplace_back(HttpAccess{.timeout = settings.timeout});
  http::Client client = std::move(idle_.back());
  idle_.pop_back();
  guard.unlock();
  Result<http::Reply> reply = client.send(request);
  guard.lock();
  idle_.push_back(std::move(client));
  return reply;
}

Result<bson::OwnedDocument> Service::call(http::Method method, const std::string& path,
                                          bson::Document body, std::string_view etag) {
  LC_ASSIGN(const google_cloud::Token access, token());
  std::vector<std::string> headers;
  if (credentials_) headers.push_back("Authorization: Bearer " + access.text);
  if (!etag.empty()) headers.push_back(fmt::format("If-Match: {}", etag));
  const std::string json = bson::to_plain_json(body.as_value());
  const std::string url =
      fmt::format("{}{}{}prettyPrint=false", project_url_, path, path.contains('?') ? '&' : '?');
  // Room for the largest document, escaped once more.
  LC_ASSIGN(const http::Reply reply, send({.method = method,
                                           .url = url,
                                           .body = json,
                                           .headers = headers,
                                           .longest_reply = 64 * mebibyte}));
  if (!reply.succeeded()) return Failure(refusal_of(url, reply));
  if (auto parsed = bson::from_plain_json(reply.body)) return *std::move(parsed);
  return retry(fmt::format("{} did not answer as BigQuery does", http::origin(url)));
}

std::string Service::write_stream(std::string_view table) const {
  return fmt::format("projects/{}/datasets/{}/tables/{}/streams/_default", settings.project,
                     settings.dataset, table);
}

Result<std::unique_ptr<google_cloud::AppendStream>> Service::append_stream(
    const std::string& first_write_stream) {
  LC_ASSIGN(google_cloud::Token access, token());
  return module_.append_stream({.emulator = settings.endpoint ? settings.endpoint->grpc : "",
                                .token = std::move(access),
                                .authorities = http::system_authorities(),
                                .routing = "write_stream=" + http::escape(first_write_stream),
                                .timeout = settings.timeout});
}

Error error_of(const google_cloud::Status& status, std::string_view table) {
  constexpr std::array quotable{
      Code::deadline_exceeded, Code::not_found,   Code::permission_denied, Code::resource_exhausted,
      Code::unimplemented,     Code::unavailable, Code::unauthenticated};
  constexpr std::array<std::string_view, 4> about_no_row{"The proto field mismatched",
                                                         "Input schema has more fields",
                                                         "Invalid proto schema", "Cannot route"};
  const auto begins_message = [&](std::string_view text) {
    return status.message.starts_with(text);
  };
  Error error{.remedy = Remedy::retry,
              .message = fmt::format("an append to {} failed with {}", table, status.name),
              .code = static_cast<int>(status.code)};
  if (std::ranges::contains(quotable, status.code) ||
      std::ranges::any_of(about_no_row, begins_message)) {
    error.message += ": " + status.message;
  }
  if (status.code == Code::permission_denied) error.hint = needed_roles;
  if (status.code == Code::invalid_argument) {
    error.remedy = Remedy::halt;
    error.hint = "BigQuery named no row; undo any change to the table's columns, and start again";
  } else if (status.code == Code::unimplemented) {
    error.remedy = Remedy::halt;
    error.hint = "check that endpoint.grpc is the port of the Storage Write API";
  }
  return error;
}

}  // namespace leafcutter::bigquery
