#pragma once

#include <string>

#include "change/share.h"
#include "clients/mongo_queries.h"

namespace leafcutter {

/// Keeps a source to one partition's `_id`s. The server leaves out all that it can place, and the
/// few that it would place wrongly (see bson::partition_hash) are left out here.
class PartitionFilter {
 public:
  explicit PartitionFilter(Partition partition);

  [[nodiscard]] bool is_whole() const { return partition_.is_whole(); }

  /// A query for the server. It passes whatever has no `_id` at `path`.
  [[nodiscard]] bson::OwnedDocument query(const std::string& path) const;
  /// Events on collections stay, since they concern every partition.
  void narrow(EventBatch& batch) const;
  /// See Source::scan.
  [[nodiscard]] Result<Documents> scan(mongo::Queries queries, KeyRange range,
                                       std::size_t limit) const;

 private:
  [[nodiscard]] bool holds(bson::Value id) const;

  Partition partition_;
  bson::OwnedDocument on_documents_;
};

}  // namespace leafcutter
