#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/bigquery.h"

namespace leafcutter::bigquery {

/// Stands for `@name` in a query.
struct Parameter {
  std::string_view name;
  std::string_view text;
  std::optional<std::span<const std::string>> texts;  ///< An array, instead of `text`.
};

/// Each column as text, and NULL as an empty one.
using Row = std::vector<std::string>;

/// One query, and the pages of its result. One thread at a time.
class Query {
 public:
  Query(Service& service, std::string_view sql, std::span<const Parameter> parameters);

  /// The first call starts the query. Each waits for it for some seconds, and gives no rows if
  /// that was not enough.
  [[nodiscard]] Result<std::vector<Row>> next_page(std::size_t most_rows);
  [[nodiscard]] bool is_at_end() const { return is_at_end_; }

 private:
  Service* service_;
  bson::OwnedDocument request_;
  std::string job_path_;  ///< Empty until it has started.
  std::string page_token_;
  bool is_at_end_ = false;
};

}  // namespace leafcutter::bigquery
