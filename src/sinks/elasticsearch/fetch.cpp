#include "sinks/elasticsearch/fetch.h"

#include "sinks/elasticsearch/replies.h"

namespace leafcutter::search {
namespace {

constexpr std::size_t most_ids = 2000;
constexpr std::size_t longest_reply = 16 * mebibyte;
/// No server takes a larger document unless it is told to.
constexpr std::size_t longest_document = 101 * mebibyte;

}  // namespace

Result<Fetched> Fetcher::fetch(const Entrance& from, std::span<const bson::Value> ids) {
  while (true) {
    std::unique_lock guard(mutex_);
    const std::size_t count = std::min({ids.size(), sizer_.count(), most_ids});
    guard.unlock();

    std::string body = R"({"ids":[)";
    std::vector<std::size_t> absent;
    DocumentId id;
    for (std::size_t at = 0; at < count; ++at) {
      if (!id.set(ids[at], from.keys)) absent.push_back(at);
      id.append_to(body);
      body += at + 1 < count ? "," : "]}";
    }
    // With a filter_path, the server would spell each document anew.
    auto reply = cluster_.send({.method = http::Method::post,
                                .url = path_of(from.index) + "/_mget",
                                .body = body,
                                .longest_reply = count == 1 ? longest_document : longest_reply});
    if (!reply) {
      if (reply.error().code == 404) reply.error().cause = Cause::target_gone;
      return Failure(std::move(reply).error());
    }

    guard.lock();
    if (reply->is_cut && count > 1) {
      sizer_.halve(count);
      continue;
    }
    sizer_.observe(reply->body.size(), count);
    guard.unlock();

    Fetched fetched{std::make_unique<std::string>(std::move(reply->body))};
    LC_ASSIGN(fetched.sources, sources_of_mget(*fetched.reply, count, from.index));
    for (const std::size_t at : absent) fetched.sources[at].reset();
    return fetched;
  }
}

}  // namespace leafcutter::search
