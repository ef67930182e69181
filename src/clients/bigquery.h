#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "bson/view.h"
#include "clients/google.h"
#include "clients/http.h"
#include "config/destinations.h"

namespace leafcutter::bigquery {

/// One project's BigQuery, or an emulator. Any thread may call it.
class Service {
 public:
  /// Contacts nobody. `settings` outlive it.
  [[nodiscard]] static Result<std::unique_ptr<Service>> open(const BigQuerySinkConfig& settings);

  Service(const BigQuerySinkConfig& own, const google_cloud::Module& module,
          std::unique_ptr<google_cloud::Credentials> credentials);

  /// A call of the REST API, at `path` below the project. With an `etag`, it changes only that
  /// version of the resource. `Error::code` is the status.
  [[nodiscard]] Result<bson::OwnedDocument> call(http::Method method, const std::string& path,
                                                 bson::Document body = {},
                                                 std::string_view etag = {});

  /// The name of a table's default stream.
  [[nodiscard]] std::string write_stream(std::string_view table) const;
  /// It may go on to other tables of the dataset.
  [[nodiscard]] Result<std::unique_ptr<google_cloud::AppendStream>> append_stream(
      const std::string& first_write_stream);

  const BigQuerySinkConfig& settings;

 private:
  [[nodiscard]] Result<google_cloud::Token> token();
  [[nodiscard]] Result<http::Reply> send(const http::Request& request);

  const google_cloud::Module& module_;
  std::unique_ptr<google_cloud::Credentials> credentials_;  ///< Null for an emulator.
  std::string project_url_;
  std::mutex mutex_;
  std::vector<http::Client> idle_;
};

/// What a refusal of the Storage Write API means. It quotes the server only where that cannot be
/// about a row.
[[nodiscard]] Error error_of(const google_cloud::Status& status, std::string_view table);

}  // namespace leafcutter::bigquery
