#include "sinks/elasticsearch/cluster.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/log.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/elasticsearch/faults.h"

namespace leafcutter::search {
namespace {

using namespace std::chrono_literals;

Instant now() { return std::chrono::floor<Duration>(std::chrono::steady_clock::now()); }

bson::OwnedDocument parse(const http::Reply& reply) {
  return bson::from_plain_json(reply.body).value_or(bson::OwnedDocument());
}

/// Another node may do better. A status of 429 or 500 is about the request or the whole cluster.
bool is_node_trouble(const Error& error) {
  return error.remedy == Remedy::retry && (error.code == 0 || error.code > 500);
}

Error refusal(const std::string& url, const http::Reply& reply, bool shows_reason) {
  Error error = http::refusal(url, reply);
  const bson::OwnedDocument body = parse(reply);
  const std::string_view type = body["error"]["type"].as_string();
  if (!type.empty()) error.message += fmt::format(" ({})", type_name(type));
  if (const auto wait = reason_to_wait(type)) {
    error.remedy = Remedy::retry;
    error.hint = *wait;
  }
  if (reply.status == 429) note_excess(body["error"]["reason"].as_string(), error);
  if (shows_reason && reply.status == 400) {
    constexpr std::size_t longest_reason = 400;
    error.message +=
        fmt::format(": {}", body["error"]["reason"].as_string().substr(0, longest_reason));
  }
  return error;
}

}  // namespace

Cluster::Cluster(const SearchSinkConfig& own) : own_(own) {
  for (const std::string& url : own.urls) nodes_.push_back({url});
}

Result<> Cluster::connect() {
  LC_TRY(ask_any({}, Reasons::withheld));
  return {};
}

std::string Cluster::identity() const {
  const std::scoped_lock guard(mutex_);
  return uuid_.empty() ? http::origin(std::ranges::min(own_.urls)) : uuid_;
}

Result<http::Reply> Cluster::send(const http::Request& request) {
  return ask_any(request, Reasons::withheld);
}

Result<bson::OwnedDocument> Cluster::call(http::Method method, const std::string& path,
                                          std::optional<bson::Document> body) {
  const std::string json = body ? bson::to_plain_json(body->as_value()) : "";
  LC_ASSIGN(const http::Reply reply,
            ask_any({.method = method, .url = path, .body = json, .longest_reply = longest_answer},
                    Reasons::shown));
  std::optional<bson::OwnedDocument> answer = bson::from_plain_json(reply.body);
  if (!answer) return unreadable_reply();
  return *std::move(answer);
}

Result<> Cluster::change(http::Method method, const std::string& path,
                         std::optional<bson::Document> body) {
  LC_ASSIGN(const bson::OwnedDocument answer, call(method, path, body));
  if (answer["acknowledged"].as_integer() != 0) return {};
  return retry("not every node has acknowledged a change of an index in time");
}

Cluster::Node& Cluster::next_node() {
  const std::scoped_lock guard(mutex_);
  for (std::size_t skipped = 0; skipped < nodes_.size(); ++skipped) {
    if (Node& node = nodes_[turn_++ % nodes_.size()]; node.avoided_until <= now()) return node;
  }
  return nodes_[turn_++ % nodes_.size()];
}

Result<http::Reply> Cluster::ask_any(const http::Request& request, Reasons reasons) {
  std::unique_lock guard(mutex_);
  if (idle_.empty()) idle_.push_back(std::make_unique<http::Client>(own_.access));
  std::unique_ptr<http::Client> client = std::move(idle_.back());
  idle_.pop_back();
  guard.unlock();

  for (std::size_t left = nodes_.size();;) {
    Node& node = next_node();
    const Instant start = now();
    Result<http::Reply> reply = ask(*client, node, request, reasons);
    const bool has_failed = !reply && is_node_trouble(reply.error());
    const std::scoped_lock again(mutex_);
    // So that waiting for a node that hangs takes a small share of the time.
    node.avoided_until = has_failed ? now() + 10s + 20 * (now() - start) : Instant();
    if (!has_failed || --left == 0) {
      idle_.push_back(std::move(client));
      return reply;
    }
    log::warning("{}; asking another node", reply.error().message);
  }
}

/// Without a path, it only identifies the node.
Result<http::Reply> Cluster::ask(http::Client& client, Node& node, http::Request request,
                                 Reasons reasons) {
  LC_TRY(identify(client, node));
  if (request.url.empty()) return http::Reply();
  request.url.insert(0, node.url);
  LC_ASSIGN(http::Reply reply, client.send(request));
  if (reply.succeeded()) return reply;
  return Failure(refusal(node.url, reply, reasons == Reasons::shown));
}

Result<> Cluster::identify(http::Client& client, Node& node) {
  if (const std::scoped_lock guard(mutex_); node.is_identified) return {};
  LC_ASSIGN(const http::Reply reply, client.send({.url = node.url + '/'}));
  const bson::OwnedDocument about = parse(reply);
  const std::string_view uuid = about["cluster_uuid"].as_string();
  const std::string shown = http::origin(node.url);
  if (reply.status == 404 || (reply.succeeded() && uuid.empty())) {
    return halt(shown + " is neither Elasticsearch nor OpenSearch",
                "set url to the HTTP address of a node, without an index");
  }
  // A login that may only use its own indexes is not told.
  if (!reply.succeeded() && reply.status != 403) return Failure(refusal(node.url, reply, false));
  if (uuid == "_na_") return retry(shown + " has not joined a cluster yet");

  const std::scoped_lock guard(mutex_);
  if (uuid_.empty()) uuid_ = uuid;
  if (!uuid.empty() && uuid != uuid_) {
    return own_.url_location.refuse(shown + " is not in the same cluster as the other nodes",
                                    "give each cluster a sink of its own");
  }
  node.is_identified = true;
  return {};
}

}  // namespace leafcutter::search
