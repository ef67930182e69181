#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <atomic>
#include <functional>
#include <map>
#include <thread>

#include "bson/builder.h"
#include "bson/json.h"
#include "sinks/registry.h"
#include "unit/outcomes.h"

namespace leafcutter {

/// A target of its own in the mirror that MIRROR_TYPE, MIRROR_URL and MIRROR_PREFIX name, as its
/// owner sees it. test_shares.py sets them.
class SharedTarget {
 public:
  SharedTarget();

  void drop() const;
  /// How many rows, documents, keys or aliases the sink keeps for itself.
  [[nodiscard]] std::size_t bookkeeping() const;

  /// On the server of that type.
  void execute(const std::string& sql) const;
  bson::OwnedDocument mongo_command(bson::Builder& command) const;
  std::int64_t redis_command(std::initializer_list<std::string_view> command) const;
  bson::OwnedDocument request(std::string_view method, const std::string& path,
                              const std::string& json = "{}") const;

  std::string type;
  std::string url;
  std::string pipeline;
  std::string name;
  SinkConfig config;
};

/// One life of one process's sink.
class Holder {
 public:
  /// Connects and inspects.
  Holder(const SharedTarget& target, const std::string& holder, const std::string& book,
         Share share)
      : config(target.config),
        route{.source = {"shop", "users"}, .target = target.name, .share = std::move(share)},
        sink(must(make_sink(config))),
        facts(must(sink->connect({target.pipeline, "source", {}, holder, book}))),
        found(must(sink->inspect(route))) {}

  Result<> claim(std::uint64_t epoch, std::optional<bson::Document> collation = {}) {
    stamp_ = {epoch, 0};
    LC_TRY(sink->begin_epoch(epoch));
    return sink->claim(route, collation);
  }

  /// Puts {_id, v} for each id, given as Extended JSON. Only an error of the batch is returned.
  Result<> put(const std::vector<std::string>& ids, int version,
               const CheckpointUpdate& checkpoint = {}) {
    std::vector<bson::OwnedDocument> documents;
    documents.reserve(ids.size());
    std::vector<Write> writes;
    for (const std::string& id : ids) {
      const auto& made = documents.emplace_back(document_of(json_value(id).view(), version));
      writes.push_back({.route = &route, .id = made["_id"], .document = made.view()});
    }
    ++stamp_.counter;
    const Batch batch{writes, stamp_, facts.checkpoint ? &checkpoint : nullptr};
    LC_ASSIGN(const std::vector<Reject> rejects, sink->writer(0)->write(batch));
    for (const Reject& reject : rejects) ADD_FAILURE() << reject.error.text();
    return {};
  }

  /// `v` by the plain JSON of `_id`, for the whole target.
  [[nodiscard]] std::map<std::string, int> contents() const {
    constexpr int most_versions = 100;
    TargetReader& reader = *sink->reader();
    std::map<std::string, int> all;
    for (std::optional<std::string> from = ""; from;) {
      const KeyPage page = must(reader.keys(route, *from, 1000, Listing::live));
      for (const bson::OwnedValue& owned : page.ids) {
        const bson::Value id = owned.view();
        const StoredDocuments stored = must(reader.fetch(route, {&id, 1}));
        int& version = all[bson::to_plain_json(id)];
        for (std::string text; version < most_versions; ++version, text.clear()) {
          reader.render(document_of(id, version).view(), text);
          if (stored.documents.at(0) == text) break;
        }
      }
      from = page.next;
    }
    return all;
  }

  SinkConfig config;
  Route route;
  std::unique_ptr<Sink> sink;
  SinkFacts facts;
  TargetState found;

 private:
  static bson::OwnedDocument document_of(bson::Value id, int version) {
    return bson::Builder().value("_id", id).int32("v", version).finish();
  }

  Stamp stamp_;
};

class SharesTest : public testing::Test {
 protected:
  using Contents = std::map<std::string, int>;
  using Epochs = std::vector<std::uint64_t>;

  Holder partition(std::int32_t number, std::int32_t count) const {
    const Partition which{number, count};
    return {target, which.label(), which.label(), which.share()};
  }
  Holder whole() const { return partition(1, 1); }
  Holder worker(std::vector<std::int32_t> parts) {
    return {target, fmt::format("w{}", ++workers_), workers_scheme,
            Share{workers_scheme, std::move(parts)}};
  }

  /// As `verify` sees them.
  [[nodiscard]] Contents contents() const { return whole().contents(); }

  /// Runs `work(1)` to `work(count)` at once.
  static void race(int count, const std::function<void(int)>& work) {
    std::vector<std::jthread> threads;
    for (int number = 1; number <= count; ++number) {
      threads.emplace_back([&, number] {
        try {
          work(number);
        } catch (const std::exception& error) {
          ADD_FAILURE() << error.what();
        }
      });
    }
  }

  static void expect_failure(const Result<>& outcome, Cause cause) {
    ASSERT_FALSE(outcome);
    EXPECT_EQ(outcome.error().remedy, Remedy::halt) << outcome.error().text();
    EXPECT_EQ(outcome.error().cause, cause) << outcome.error().text();
  }

  SharedTarget target;

 private:
  std::atomic<int> workers_ = 0;
};

}  // namespace leafcutter
