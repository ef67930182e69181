#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <vector>

#include "ports/sink.h"
#include "simulation/fake_store.h"
#include "simulation/scenario.h"

namespace leafcutter::simulation {

struct Row {
  std::shared_ptr<const bson::OwnedDocument> document;  ///< Null if there is none.
  bool is_deleted = false;
  // In a warehouse, of the last row with a document and of the last delete.
  std::string put_stamp;
  std::string delete_stamp;

  [[nodiscard]] bool is_live() const { return document && !is_deleted; }
  [[nodiscard]] std::size_t field(std::string_view name) const {
    return static_cast<std::size_t>((*document)[name].as_integer());
  }
};

using Rows = std::array<Row, key_count>;

struct Target {
  std::size_t incarnation = 0;  ///< 0 while it does not exist.
  std::uint64_t epoch = 0;
  std::vector<Namespace> former_names;
  std::string source_uuid;
  std::size_t indexes = 0;
  Rows rows;
  bool is_hidden = false;  ///< It is being rebuilt, and readers see an older one.
};

/// A batch on the wire, which outlives the call that sent it.
struct Request {
  struct Item {
    Name name;
    Key key;
    std::size_t incarnation;
    Row row;
    std::optional<FieldRules> redaction;
    std::string stamp;      ///< For a warehouse.
    std::size_t event = 0;  ///< For a warehouse: its place in the oplog, if it is one.
  };

  std::vector<Item> items;
  std::optional<CheckpointUpdate> checkpoint;
  std::uint64_t epoch = 0;
  std::size_t lane = 0;
  std::uint64_t number = 0;  ///< Rises with each request.
};

/// The server behind a sink, which outlives processes.
class Destination {
 public:
  static constexpr std::size_t most_lanes = 3;

  explicit Destination(const SinkPlan& sink) : plan(sink) {}

  /// Fails while it is down or broken.
  [[nodiscard]] Result<> answer(Instant now) const;
  [[nodiscard]] Result<std::vector<Reject>> serve(const Request& request);
  /// Lets one of the delayed requests arrive.
  void deliver_delayed(std::size_t index);
  /// Whether another row than `key` holds that value of the unique index.
  [[nodiscard]] bool is_slot_taken(Name name, Key key, std::size_t slot) const;

  const SinkPlan& plan;
  std::array<Target, names.size()> targets;
  Records checkpoint;
  std::vector<Request> delayed;
  std::uint64_t epoch = 0;
  std::uint64_t last_number = 0;
  Instant down_until;
  bool is_broken = false;  ///< It needs a person.

  // Of a log.
  std::set<std::string> messages;  ///< Their ids.
  std::set<std::size_t> events;    ///< Their places in the oplog.
  std::string last_stamp;

 private:
  [[nodiscard]] Result<> admit(const Request& request);
  [[nodiscard]] Result<> apply(const Request::Item& item);
  [[nodiscard]] Result<> append(const Request::Item& item);

  std::array<std::uint64_t, most_lanes> fences_{};
};

}  // namespace leafcutter::simulation
