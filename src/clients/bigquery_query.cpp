#include "clients/bigquery_query.h"

#include <fmt/format.h>

#include "bson/builder.h"

namespace leafcutter::bigquery {
namespace {

void add(const Parameter& parameter, bson::Builder& list) {
  list.open("").text("name", parameter.name).open("parameterType");
  if (parameter.texts) {
    list.text("type", "ARRAY").open("arrayType").text("type", "STRING").close().close();
    list.open("parameterValue").open_array("arrayValues");
    for (const std::string& text : *parameter.texts) list.open("").text("value", text).close();
    list.close();
  } else {
    list.text("type", "STRING").close().open("parameterValue").text("value", parameter.text);
  }
  list.close().close();
}

std::vector<Row> rows_of(const bson::OwnedDocument& reply) {
  std::vector<Row> rows;
  for (const bson::Element& each : reply["rows"].as_document()) {
    Row& row = rows.emplace_back();
    for (const bson::Element& cell : each.value["f"].as_document()) {
      row.emplace_back(cell.value["v"].as_string());
    }
  }
  return rows;
}

}  // namespace

Query::Query(Service& service, std::string_view sql, std::span<const Parameter> parameters)
    : service_(&service) {
  bson::Builder request;
  request.text("query", sql).boolean("useLegacySql", false).boolean("useQueryCache", false);
  request.text("parameterMode", "NAMED").open_array("queryParameters");
  for (const Parameter& parameter : parameters) add(parameter, request);
  request_ = request.finish();
}

Result<std::vector<Row>> Query::next_page(std::size_t most_rows) {
  const std::int64_t wait_ms = service_->settings.timeout.count() / 3;
  Result<bson::OwnedDocument> reply;
  if (job_path_.empty()) {
    bson::Builder request;
    request.splice(request_.view()).int64("timeoutMs", wait_ms);
    request.int64("maxResults", static_cast<std::int64_t>(most_rows));
    reply = service_->call(http::Method::post, "queries", request.finish().view());
  } else {
    reply = service_->call(
        http::Method::get,
        fmt::format("{}&timeoutMs={}&maxResults={}{}{}", job_path_, wait_ms, most_rows,
                    page_token_.empty() ? "" : "&pageToken=", http::escape(page_token_)));
  }
  if (!reply) {
    // The table has just gone, or the result has expired.
    if (reply.error().code == 404) reply.error().remedy = Remedy::retry;
    return Failure(std::move(reply).error());
  }
  if (job_path_.empty()) {
    const bson::Value job = (*reply)["jobReference"];
    job_path_ = fmt::format("queries/{}?location={}", http::escape(job["jobId"].as_string()),
                            http::escape(job["location"].as_string()));
  }
  if ((*reply)["jobComplete"].as_integer() == 0) return {};
  // Without this check, a query that has failed would pass for one that found nothing.
  if (!(*reply)["totalRows"] || ((*reply)["errors"]["0"] && !(*reply)["rows"]["0"])) {
    return retry(
        fmt::format("a query has failed: {}", (*reply)["errors"]["0"]["reason"].as_string()));
  }
  page_token_ = (*reply)["pageToken"].as_string();
  is_at_end_ = page_token_.empty();
  return rows_of(*reply);
}

}  // namespace leafcutter::bigquery
