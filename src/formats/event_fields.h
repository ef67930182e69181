#pragma once

#include <string_view>

#include "bson/view.h"

namespace leafcutter::formats {

/// The fields of a server's event that a message may draw on. Any other could hold values that
/// the rules know nothing of, so it never leaves.
struct EventFields {
  bson::Value token;
  std::string_view operation;
  bson::Value cluster_time;
  bson::Value collection_uuid;
  bson::Value wall_time;
  bson::Value name;
  bson::Value new_name;
  bson::Value key;
  bson::Value description;
  bson::Value before;
  bson::Value session;
  bson::Value transaction;

  [[nodiscard]] static EventFields of(bson::Document event) {
    EventFields fields;
    for (const auto& [name, value, bytes] : event) {
      if (name == "_id") {
        fields.token = value;
      } else if (name == "operationType") {
        fields.operation = value.as_string();
      } else if (name == "clusterTime") {
        fields.cluster_time = value;
      } else if (name == "collectionUUID") {
        fields.collection_uuid = value;
      } else if (name == "wallTime") {
        fields.wall_time = value;
      } else if (name == "ns") {
        fields.name = value;
      } else if (name == "to") {
        fields.new_name = value;
      } else if (name == "documentKey") {
        fields.key = value;
      } else if (name == "updateDescription") {
        fields.description = value;
      } else if (name == "fullDocumentBeforeChange") {
        fields.before = value;
      } else if (name == "lsid") {
        fields.session = value;
      } else if (name == "txnNumber") {
        fields.transaction = value;
      }
    }
    return fields;
  }

  [[nodiscard]] bool has_shard_key() const {
    for (const bson::Element& field : key.as_document()) {
      if (field.name != "_id") return true;
    }
    return false;
  }
};

}  // namespace leafcutter::formats
