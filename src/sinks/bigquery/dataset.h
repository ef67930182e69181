#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/bigquery.h"
#include "sinks/bigquery/mark.h"

namespace leafcutter::bigquery {

/// A table or a view, as it was when it was read.
struct Table {
  std::string name;
  std::optional<Mark> mark;
  bson::OwnedDocument resource;

  [[nodiscard]] bool is_view() const { return resource["type"].as_string() == "VIEW"; }
  /// Whether BigQuery is to delete it, or its old partitions.
  [[nodiscard]] bool expires() const;
  /// Why rows of changes cannot be appended to it. Empty if they can.
  [[nodiscard]] std::string misfit() const;
};

/// The sink's dataset. A change fails as outrun() if the table is not as it was read. Any thread
/// may call it.
class Dataset {
 public:
  explicit Dataset(Service& service) : service_(service) {}

  /// Halts if it is not where the file says.
  [[nodiscard]] Result<bool> exists() const;
  [[nodiscard]] Result<std::vector<std::string>> table_names() const;
  [[nodiscard]] Result<std::optional<Table>> table(const std::string& name) const;
  [[nodiscard]] Result<bool> has_rows(const Table& table) const;
  /// For messages.
  [[nodiscard]] std::string shown(std::string_view table) const;

  /// With the dataset, if that is missing.
  [[nodiscard]] Result<Table> create_changes(const std::string& name, const Mark& mark) const;
  [[nodiscard]] Result<> save_mark(const Table& table, const Mark& mark, bool ends_expiry) const;
  /// Creates it if `found` is nothing, and changes it only if it differs.
  [[nodiscard]] Result<> save_view(const std::string& name, std::optional<Table> found,
                                   const Mark& mark, const std::string& query) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view table) const;
  [[nodiscard]] Result<Table> create(const std::string& name, bson::Document fields) const;
  [[nodiscard]] Result<> patch(const Table& table, bson::Document fields) const;

  Service& service_;
};

}  // namespace leafcutter::bigquery
