#include "clients/kafka_member.h"

#include <algorithm>
#include <cstdlib>
#include <span>

namespace leafcutter::kafka {
namespace {

using namespace std::chrono_literals;

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t* list) {
  if (list == nullptr) return {};
  return {list->elems, static_cast<std::size_t>(list->cnt)};
}

OwnedParts no_parts() { return OwnedParts(rd_kafka_topic_partition_list_new(0)); }

/// How long a rebalance waits for a member. The library wants it no shorter than a session.
std::string rebalance_timeout_ms(const KafkaAccess& access) {
  constexpr long usual = 60'000;
  const auto session = access.properties.find("session.timeout.ms");
  if (session == access.properties.end()) return std::to_string(usual);
  return std::to_string(std::max(usual, std::strtol(session->second.c_str(), nullptr, 10)));
}

}  // namespace

Result<std::unique_ptr<Member>> Member::open(const KafkaAccess& access, const std::string& group) {
  const ClientSettings settings{
      .defaults = {{"session.timeout.ms", "10000"},
                   // A member hears of a rebalance only in the answer to a heartbeat.
                   {"heartbeat.interval.ms", "500"},
                   {"max.poll.interval.ms", rebalance_timeout_ms(access)},
                   // And of new partitions only from this.
                   {"topic.metadata.refresh.interval.ms", "3000"}},
      .overrides = {{"group.id", group},
                    {"group.protocol", "classic"},
                    // `range` would give every topic's first partition to the same member.
                    {"partition.assignment.strategy", "roundrobin"},
                    {"enable.auto.commit", "false"},
                    {"enable.auto.offset.store", "false"}},
      .prepare = [](rd_kafka_conf_t* conf) {
        rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_REBALANCE | RD_KAFKA_EVENT_ERROR);
      }};
  LC_ASSIGN(std::unique_ptr<Client> client, Client::open(RD_KAFKA_CONSUMER, access, settings));
  return std::unique_ptr<Member>(new Member(std::move(client), group));
}

Member::Member(std::unique_ptr<Client> client, std::string group)
    : client_(std::move(client)),
      events_(rd_kafka_queue_get_consumer(client_->get())),
      group_(std::move(group)) {
  rd_kafka_poll_set_consumer(client_->get());
}

Member::~Member() {
  events_.reset(rd_kafka_queue_new(client_->get()));
  // Before let_go(), or the library would rejoin only to leave.
  const OwnedError failed(rd_kafka_consumer_close_queue(client_->get(), events_.get()));
  while (!failed && rd_kafka_consumer_closed(client_->get()) == 0) {
    let_go();
    std::ignore = poll(10ms);
  }
}

Result<> Member::subscribe(const std::vector<std::string>& topics) {
  const OwnedParts list = no_parts();
  for (const std::string& topic : topics) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  }
  const auto code = topics.empty() ? rd_kafka_unsubscribe(client_->get())
                                   : rd_kafka_subscribe(client_->get(), list.get());
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return failure_to_join(code);
  return {};
}

Member::News Member::poll(Duration wait) {
  const OwnedEvent event(rd_kafka_queue_poll(events_.get(), milliseconds(wait)));
  if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_REBALANCE) {
    return answer_rebalance(event.get());
  }
  if (rd_kafka_event_type(event.get()) != RD_KAFKA_EVENT_ERROR) return {};
  const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
  if (rd_kafka_fatal_error(client_->get(), nullptr, 0) != 0) {
    return Trouble{failure_to_join(RD_KAFKA_RESP_ERR__FATAL).error(), true};
  }
  // One broker may hang up while the coordinator is well, and the library follows topics by itself.
  if (code == RD_KAFKA_RESP_ERR__TRANSPORT || code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return {};
  }
  // The library's text tells a wrong password from a broken connection, and its code does not.
  const bool is_login = code == RD_KAFKA_RESP_ERR__AUTHENTICATION;
  return Trouble{failure_to_join(is_login ? RD_KAFKA_RESP_ERR__TRANSPORT : code).error()};
}

Member::News Member::answer_rebalance(rd_kafka_event_t* event) {
  owes_let_go_ = rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
  if (owes_let_go_) return Revoked{rd_kafka_assignment_lost(client_->get()) != 0};
  client_->note_answer();
  rd_kafka_assign(client_->get(), no_parts().get());
  Assigned assigned{.generation = generation().value_or(-1)};
  for (const auto& part : elements(rd_kafka_event_topic_partition_list(event))) {
    assigned.parts.push_back({part.topic, part.partition});
  }
  std::ranges::sort(assigned.parts);
  return assigned;
}

void Member::wake() const { rd_kafka_queue_yield(events_.get()); }

void Member::let_go() {
  if (std::exchange(owes_let_go_, false)) rd_kafka_assign(client_->get(), nullptr);
}

std::optional<std::int32_t> Member::generation() const {
  const Owned<rd_kafka_consumer_group_metadata_t, rd_kafka_consumer_group_metadata_destroy> state(
      rd_kafka_consumer_group_metadata(client_->get()));
  if (!state || rd_kafka_assignment_lost(client_->get()) != 0) return std::nullopt;
  const std::int32_t number = rd_kafka_consumer_group_metadata_generation_id(state.get());
  // An empty group would take a commit without a generation from anybody.
  return number < 0 ? std::nullopt : std::optional(number);
}

Result<OwnedQueue> Member::send_commit(const Bookmarks& bookmarks) const {
  const OwnedParts list = no_parts();
  for (const auto& [part, bookmark] : bookmarks) {
    auto& entry = *rd_kafka_topic_partition_list_add(list.get(), part.topic.c_str(), part.number);
    entry.offset = bookmark.offset;
    entry.metadata_size = bookmark.note.size();
    entry.metadata = rd_kafka_mem_calloc(nullptr, bookmark.note.size() + 1, 1);
    std::ranges::copy(bookmark.note, static_cast<char*>(entry.metadata));
  }
  OwnedQueue answer(rd_kafka_queue_new(client_->get()));
  LC_TRY(check_commit(
      rd_kafka_commit_queue(client_->get(), list.get(), answer.get(), nullptr, nullptr)));
  return answer;
}

Result<> Member::await_commit(const OwnedQueue& answer) const {
  const OwnedEvent event(rd_kafka_queue_poll(answer.get(), milliseconds(patience)));
  if (!event) return check_commit(RD_KAFKA_RESP_ERR__TIMED_OUT);
  LC_TRY(check_commit(rd_kafka_event_error(event.get())));
  // The commit as a whole fails only if every part does.
  for (const auto& part : elements(rd_kafka_event_topic_partition_list(event.get()))) {
    LC_TRY(check_commit(part.err));
  }
  client_->note_answer();
  return {};
}

Result<> Member::check_commit(rd_kafka_resp_err_t code) const {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  if (code == RD_KAFKA_RESP_ERR__WAIT_COORD) code = RD_KAFKA_RESP_ERR__TIMED_OUT;
  Error error = client_->fail(code, "commit the offsets of group " + group_).error();
  switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID:
    case RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION:
    case RD_KAFKA_RESP_ERR_REBALANCE_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID:
    case RD_KAFKA_RESP_ERR__FATAL:
      error.remedy = Remedy::halt;
      error.cause = Cause::superseded;
      break;
    case RD_KAFKA_RESP_ERR_OFFSET_METADATA_TOO_LARGE:
      error.remedy = Remedy::halt;
      error.hint = "raise the brokers' offset.metadata.max.bytes";
      break;
    default:
      break;
  }
  return Failure(std::move(error));
}

Failure Member::failure_to_join(rd_kafka_resp_err_t code) const {
  Error error = client_->fail(code, "be a member of group " + group_).error();
  if (error.code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID) {
    // Two that joined again would throw each other out for ever.
    error.remedy = Remedy::halt;
    error.hint = "give each worker a group.instance.id of its own";
  }
  return Failure(std::move(error));
}

}  // namespace leafcutter::kafka
