#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include "formats/record.h"
#include "unit/outcomes.h"

namespace leafcutter::formats {

/// A TopicRecord that keeps its bytes.
struct Sent {
  std::string key;
  std::optional<std::string> value;
  std::string stamp;
  std::string document;
  std::string id;
  bool is_resync = false;

  [[nodiscard]] TopicRecord view() const { return {key, value, stamp, document, id, is_resync}; }
};

/// One change on its way to a topic.
class RecordFixture : public testing::Test {
 protected:
  /// `more` holds further fields of the event, each after a comma.
  void given(Kind kind, const std::string& operation, const std::string& more = "") {
    event_ = json_value(R"({"_id": {"_data": "82AB"}, "operationType": ")" + operation + R"(",
        "clusterTime": {"$timestamp": {"t": 9, "i": 2}}, "collectionUUID": 0,
        "wallTime": {"$date": {"$numberLong": "9001"}}, "ns": {"db": "shop", "coll": "users"})" +
                        more + "}");
    change_.kind = kind;
    change_.event = event_.view().as_document();
    change_.id = kind <= Kind::remove ? document_.view()["_id"] : bson::Value();
  }

  std::string message(const LogConfig& log) {
    std::string out;
    must(append_message(change_, route_, log, out));
    return out;
  }

  std::vector<Sent> send() {
    const std::string bytes = message(log_);
    if (bytes.empty()) return {};
    habit_ = habit_.settled_by(change_.id, log_).value_or(habit_);
    RecordWriter writer(log_);
    std::vector<Sent> sent;
    for (const TopicRecord& record : writer.write(bson::Document(bytes), habit_)) {
      sent.push_back({std::string(record.key), std::optional<std::string>(record.value),
                      std::string(record.stamp), std::string(record.document),
                      std::string(record.id), record.is_resync});
    }
    return sent;
  }

  std::string value() { return send().at(0).value.value(); }

  bson::OwnedDocument read_back(std::string_view value) {
    std::string out;
    must(append_event_of_record(value, log_, out));
    return bson::OwnedDocument(out);
  }

  bson::OwnedValue event_;
  bson::OwnedValue document_ = json_value(R"({"_id": 1, "n": {"$numberLong": "2"}})");
  LogChange change_{.id = document_.view()["_id"],
                    .order_key = "ORDER",
                    .document = document_.view().as_document(),
                    .stamp = {.epoch = 3, .counter = 255}};
  Route route_{.source = {"shop", "users"}};
  LogConfig log_{.json = bson::JsonForm::legacy, .is_keyed = true, .server_name = "prod"};
  KeyHabit habit_;
};

}  // namespace leafcutter::formats
