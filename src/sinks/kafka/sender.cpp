#include "sinks/kafka/sender.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

namespace leafcutter::kafka {
namespace {

using namespace std::chrono_literals;

/// A topic may be given partitions, or be deleted and made again, without a write failing.
constexpr Duration between_reviews = 1s;

std::array<Header, 3> headers_of(const formats::TopicRecord& record) {
  return {{{formats::stamp_header, record.stamp},
           {formats::document_header, record.document},
           {formats::id_header, record.id}}};
}

}  // namespace

Result<> Sender::send(std::span<const Write> writes, std::size_t& next,
                      std::vector<Reject>& rejects) {
  const Instant began = now();
  if (began > reviewed_at_ + between_reviews) LC_TRY(review());
  LC_TRY(open_outlets(writes));
  const Route* route = nullptr;
  Outlet* outlet = nullptr;
  while (next < writes.size()) {
    const Write& write = writes[next];
    if (std::exchange(route, write.route) != write.route) outlet = &outlets_.at(route->target);
    LC_ASSIGN(std::optional<Error> refusal, send_one(write, *outlet));
    // The limit may just have been raised for this very document.
    if (refusal && reviewed_at_ < began) {
      LC_TRY(review());
      continue;
    }
    const bool stops = refusal && context_.sink.on_reject == OnReject::stop;
    if (refusal) rejects.push_back({next, *std::move(refusal)});
    next = stops ? writes.size() : next + 1;
  }
  return {};
}

Result<bool> Sender::review() {
  std::vector<std::string> names;
  names.reserve(outlets_.size());
  for (const auto& [name, outlet] : outlets_) names.push_back(name);
  LC_ASSIGN(std::vector<Target> targets, keeper_.review(names));
  bool has_other_limit = false;
  for (Target& target : targets) {
    Outlet& outlet = outlets_.at(target.topic.name);
    has_other_limit |= target.topic.max_message_bytes != outlet.target.topic.max_message_bytes;
    LC_TRY(update(outlet, std::move(target)));
  }
  reviewed_at_ = now();
  return has_other_limit;
}

Result<> Sender::update(Outlet& outlet, Target target) {
  if (outlet.handle == nullptr || target.spread > outlet.target.spread) {
    LC_ASSIGN(outlet.handle, producer_.topic(target.topic.name, target.spread));
  }
  const bool is_narrow = target.topic.max_message_bytes < producer_.batch_bytes();
  outlet.unflushed_bytes.resize(is_narrow ? target.spread : 0);
  outlet.target = std::move(target);
  return {};
}

/// Before the first record, since the transaction that it opens has only so long to live.
Result<> Sender::open_outlets(std::span<const Write> writes) {
  std::set<std::string> unknown;
  const Route* route = nullptr;
  for (const Write& write : writes) {
    if (std::exchange(route, write.route) == write.route) continue;
    if (!outlets_.contains(route->target)) unknown.insert(route->target);
  }
  if (unknown.empty()) return {};
  LC_ASSIGN(std::vector<Target> targets,
            keeper_.review(std::vector(unknown.begin(), unknown.end())));
  for (Target& target : targets) {
    Outlet outlet;
    LC_TRY(update(outlet, std::move(target)));
    std::string name = outlet.target.topic.name;
    outlets_.emplace(std::move(name), std::move(outlet));
  }
  return {};
}

Result<Sender::Outlet*> Sender::resync_outlet() {
  const NewTopics settings{.partitions = 1, .replicas = context_.own.new_topics.replicas};
  LC_ASSIGN(Description topic, ensure_topic(context_.reader, context_.resync_topic(), settings));
  LC_TRY(update(resyncs_, {std::move(topic), 1}));
  return &resyncs_;
}

Result<> Sender::settle_habit(Outlet& outlet, bson::Value id) {
  while (const auto wanted = outlet.target.habit.settled_by(id, context_.sink.log)) {
    LC_ASSIGN(outlet.target.habit, keeper_.settle(outlet.target, *wanted));
  }
  return {};
}

Result<std::optional<Error>> Sender::send_one(const Write& write, Outlet& outlet) {
  if (!write.document) return std::nullopt;
  if (write.id && context_.sink.log.tombstones) LC_TRY(settle_habit(outlet, write.id));
  const auto records = records_.write(*write.document, outlet.target.habit);
  Outlet* chosen = &outlet;
  if (!records.empty() && records.front().is_resync) {
    LC_ASSIGN(chosen, resync_outlet());
  }
  if (auto refusal = oversize(records, *chosen)) return refusal;
  for (const formats::TopicRecord& record : records) {
    const Result<> sent = send_record(record, *chosen);
    if (sent) continue;
    // Going on from this write would repeat its first record.
    if (&record != records.data() && !producer_.breakage()) {
      return Context::start_over(sent.error().message);
    }
    return Failure(sent.error());
  }
  return std::nullopt;
}

Result<> Sender::send_record(const formats::TopicRecord& record, Outlet& outlet) {
  const auto headers = headers_of(record);
  const Outgoing outgoing{record.key, record.value, headers};
  const std::int32_t partition = formats::partition_of_key(record.key, outlet.target.spread);
  // The brokers' limit is on a batch, and the producer has one size of batch for all topics.
  if (std::vector<std::size_t>& unflushed = outlet.unflushed_bytes; !unflushed.empty()) {
    if (unflushed[partition] + outgoing.wire_bytes() > outlet.target.topic.max_message_bytes) {
      LC_TRY(producer_.flush());
      std::ranges::fill(unflushed, 0);
    }
    unflushed[partition] += outgoing.wire_bytes();
  }
  return producer_.send(outlet.handle, partition, outgoing);
}

std::optional<Error> Sender::oversize(std::span<const formats::TopicRecord> records,
                                      const Outlet& outlet) const {
  const Description& topic = outlet.target.topic;
  const std::size_t limit = std::min(topic.max_message_bytes, producer_.record_bytes());
  for (const formats::TopicRecord& record : records) {
    const std::size_t bytes = Outgoing{record.key, record.value, headers_of(record)}.wire_bytes();
    if (bytes <= limit) continue;
    const std::string name = limit == topic.max_message_bytes
                                 ? "max.message.bytes of topic " + topic.name
                                 : "message.max.bytes in properties";
    return Error{Remedy::reject,
                 fmt::format("its message takes {} bytes, and {} is {}", bytes, name, limit),
                 "raise that, or exclude the large field"};
  }
  return std::nullopt;
}

}  // namespace leafcutter::kafka
