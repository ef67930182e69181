#pragma once

#include <string>

#include "bson/builder.h"
#include "config/config.h"
#include "sources/partition_filter.h"

namespace leafcutter {

/// The narrowest change stream that covers some patterns. A narrower one needs fewer privileges.
class StreamScope {
 public:
  StreamScope(const Config& config, const PartitionFilter& partition);

  [[nodiscard]] const std::string& database() const { return database_; }

  /// Begins an `aggregate`, and leaves its pipeline open. `start` holds the option that says where.
  [[nodiscard]] bson::Builder begin_command(bson::Document start) const;

 private:
  std::string database_;
  std::string collection_;
  bool is_whole_cluster_ = false;
  bson::OwnedDocument filter_;
  bson::OwnedDocument match_;
  bson::OwnedDocument share_;
  bool may_see_state_ = false;
  bool wants_images_ = false;
};

}  // namespace leafcutter
