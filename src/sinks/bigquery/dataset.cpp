#include "sinks/bigquery/dataset.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "bson/builder.h"
#include "clients/bigquery_query.h"
#include "config/spelling.h"
#include "formats/row_fields.h"
#include "warehouse/view.h"

namespace leafcutter::bigquery {
namespace {

namespace row = formats::row;
using bson::Builder;
using http::Method;

constexpr bson::Value null{bson::Type::null};

std::string_view name_of(row::Type type) {
  constexpr std::array<std::string_view, 3> names{"STRING", "TIMESTAMP", "JSON"};
  return names.at(std::to_underlying(type));
}

Result<Table> table_of(const std::string& name, bson::OwnedDocument resource) {
  LC_ASSIGN(auto mark, Mark::read(resource["description"].as_string(), name));
  return Table{name, std::move(mark), std::move(resource)};
}

}  // namespace

bool Table::expires() const {
  return !resource["expirationTime"].as_string().empty() ||
         !resource["timePartitioning"]["expirationMs"].as_string().empty();
}

std::string Table::misfit() const {
  if (resource["type"].as_string() != "TABLE") return "it is no plain table";
  std::map<std::string, bson::Value> columns;
  for (const bson::Element& column : resource["schema"]["fields"].as_document()) {
    columns[ascii_lower(column.value["name"].as_string())] = column.value;
  }
  for (const row::Field& field : row::fields) {
    const auto column = columns.extract(std::string(field.name));
    const bson::Value found = column ? column.mapped() : bson::Value();
    if (found["type"].as_string() != name_of(field.type) ||
        found["mode"].as_string() == "REPEATED") {
      return fmt::format("it has no column {} of type {}", field.name, name_of(field.type));
    }
    if (!field.is_required) columns.emplace(field.name, found);
  }
  for (const auto& [other, column] : columns) {
    if (column["mode"].as_string() == "REQUIRED") return "it requires the column " + other;
  }
  return {};
}

std::string Dataset::shown(std::string_view table) const {
  return fmt::format("{}.{}", service_.settings.dataset, table);
}

std::string Dataset::path_of(std::string_view table) const {
  return fmt::format("datasets/{}/tables{}{}", service_.settings.dataset, table.empty() ? "" : "/",
                     http::escape(table));
}

Result<bool> Dataset::exists() const {
  const BigQuerySinkConfig& settings = service_.settings;
  const auto found = service_.call(Method::get, "datasets/" + settings.dataset);
  if (!found) return found.error().code == 404 ? Result<bool>(false) : Failure(found.error());
  const std::string_view location = (*found)["location"].as_string();
  if (settings.location.empty() || ascii_lower(location) == ascii_lower(settings.location)) {
    return true;
  }
  return halt(fmt::format("the dataset {} is in {}, not in {}", settings.dataset, location,
                          settings.location),
              R"(correct "location", or name another "dataset")");
}

Result<std::vector<std::string>> Dataset::table_names() const {
  std::vector<std::string> names;
  for (std::string page;;) {
    const auto listed = service_.call(Method::get, path_of("") + "?maxResults=1000" + page);
    if (!listed && listed.error().code == 404) return names;
    if (!listed) return Failure(listed.error());
    for (const bson::Element& each : (*listed)["tables"].as_document()) {
      names.emplace_back(each.value["tableReference"]["tableId"].as_string());
    }
    const std::string_view token = (*listed)["nextPageToken"].as_string();
    if (token.empty()) return names;
    page = "&pageToken=" + http::escape(token);
  }
}

Result<std::optional<Table>> Dataset::table(const std::string& name) const {
  auto found = service_.call(Method::get, path_of(name));
  if (found) return table_of(name, *std::move(found));
  if (found.error().code == 404) return std::nullopt;
  return Failure(std::move(found).error());
}

// A table's own count leaves out the rows that were streamed lately.
Result<bool> Dataset::has_rows(const Table& table) const {
  const std::string path = warehouse::table_path(service_.settings, table.name);
  for (Query query(service_, fmt::format("SELECT 1 FROM {} LIMIT 1", path), {});;) {
    LC_ASSIGN(const std::vector<Row> rows, query.next_page(1));
    if (!rows.empty() || query.is_at_end()) return !rows.empty();
  }
}

Result<Table> Dataset::create(const std::string& name, bson::Document fields) const {
  Builder table;
  table.open("tableReference").text("projectId", service_.settings.project);
  table.text("datasetId", service_.settings.dataset).text("tableId", name).close().splice(fields);
  auto created = service_.call(Method::post, path_of(""), table.finish().view());
  if (created) return table_of(name, *std::move(created));
  const int status = created.error().code;
  if (status == 404) created.error().remedy = Remedy::retry;
  return status == 409 ? outrun(shown(name)) : Failure(std::move(created).error());
}

Result<> Dataset::patch(const Table& table, bson::Document fields) const {
  auto patched =
      service_.call(Method::patch, path_of(table.name), fields, table.resource["etag"].as_string());
  if (patched) return {};
  const int status = patched.error().code;
  return status == 412 || status == 404 ? outrun(shown(table.name))
                                        : Failure(std::move(patched).error());
}

Result<Table> Dataset::create_changes(const std::string& name, const Mark& mark) const {
  const BigQuerySinkConfig& settings = service_.settings;
  LC_ASSIGN(const bool has_dataset, exists());
  if (!has_dataset) {
    Builder dataset;
    if (!settings.location.empty()) dataset.text("location", settings.location);
    dataset.open("datasetReference").text("projectId", settings.project);
    dataset.text("datasetId", settings.dataset);
    const auto created = service_.call(Method::post, "datasets", dataset.finish().view());
    if (!created && created.error().code != 409) return Failure(created.error());
  }
  Builder table;
  table.text("description", mark.put_into(fmt::format("Every change of {}. Keep the line below.",
                                                      mark.source.name.text())));
  table.open("timePartitioning").text("type", "DAY").text("field", row::loaded_at).close();
  table.open("clustering").open_array("fields").text("", row::id).close().close();
  table.open("schema").open_array("fields");
  for (const row::Field& field : row::fields) {
    table.open("").text("name", field.name).text("type", name_of(field.type));
    table.text("mode", field.is_required ? "REQUIRED" : "NULLABLE");
    table.text("description", field.description).close();
  }
  return create(name, table.finish().view());
}

Result<> Dataset::save_mark(const Table& table, const Mark& mark, bool ends_expiry) const {
  const std::string_view before = table.resource["description"].as_string();
  const std::string description = mark.put_into(before);
  ends_expiry &= table.expires();
  if (description == before && !ends_expiry) return {};
  Builder fields;
  fields.text("description", description);
  if (ends_expiry) fields.value("expirationTime", null);
  if (const bson::Value partitioning = table.resource["timePartitioning"];
      ends_expiry && partitioning) {
    fields.open("timePartitioning").value("type", partitioning["type"]);
    fields.value("field", partitioning["field"]).value("expirationMs", null);
  }
  return patch(table, fields.finish().view());
}

Result<> Dataset::save_view(const std::string& name, std::optional<Table> found, const Mark& mark,
                            const std::string& query) const {
  const std::string description = mark.put_into(
      found ? found->resource["description"].as_string()
            : fmt::format("The latest state of {}. Keep the line below.", mark.source.name.text()));
  Builder fields;
  fields.text("description", description);
  fields.open("view").text("query", query).boolean("useLegacySql", false);
  const bson::OwnedDocument view = fields.finish();
  if (!found) {
    LC_ASSIGN(found, create(name, view.view()));
  } else if (found->resource["view"]["query"].as_string() != query ||
             found->resource["description"].as_string() != description) {
    return patch(*found,
                 Builder().splice(view.view()).value("expirationTime", null).finish().view());
  }
  if (!found->expires()) return {};
  return patch(*found, Builder().value("expirationTime", null).finish().view());
}

}  // namespace leafcutter::bigquery
