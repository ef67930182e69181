#include "sinks/elasticsearch/index_reader.h"

#include <fmt/format.h>

#include <deque>
#include <map>
#include <random>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json_diff.h"
#include "sinks/elasticsearch/replies.h"
#include "sinks/elasticsearch/stored_form.h"

namespace leafcutter::search {
namespace {

using bson::Builder;
using http::Method;

constexpr std::size_t page_bytes = 4 * mebibyte;
constexpr std::string_view scroll_life = "15m";

/// A scroll over the ids of an index. Sorting by `_id` instead is forbidden or takes the server's
/// heap, and the two servers disagree on points in time.
struct Scan {
  std::string index;
  std::string scroll;
  std::int64_t left = 0;        ///< Still on the server.
  std::deque<std::string> ids;  ///< Received, and not yet handed out.
};

class IndexReader final : public TargetReader {
 public:
  explicit IndexReader(Connection& connection)
      : connection_(connection), deletes_softly_(connection.sink.deletes == Deletes::soft) {}

  /// A scroll cannot repeat a page, so after an error or a restart the listing starts over.
  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override {
    Scan scan = take_scan(from);
    LC_ASSIGN(const std::optional<Entrance> entrance, entrance_of(route));
    if (!entrance) return KeyPage();
    if (scan.index != entrance->index) scan = {.index = entrance->index};
    auto page = next_page(route, *entrance, scan, limit, listing);
    if (!page || scan.left <= 0) release(scan);
    if (!page) return failure(std::move(page).error(), route);
    if (scan.left > 0 || !scan.ids.empty()) page->next = keep_scan(std::move(scan));
    return page;
  }

  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override {
    LC_ASSIGN(const std::optional<Entrance> entrance, entrance_of(route));
    if (!entrance) return StoredDocuments{nullptr, {ids.size(), std::nullopt}};
    auto fetched = connection_.fetcher.fetch(*entrance, ids);
    if (!fetched) return failure(std::move(fetched).error(), route);

    struct Texts {
      std::unique_ptr<std::string> reply;
      std::deque<std::string> shortened;
    };
    const auto texts = std::make_shared<Texts>(std::move(fetched->reply));
    DocumentId id;
    for (std::size_t at = 0; at < fetched->sources.size(); ++at) {
      std::optional<std::string_view>& stored = fetched->sources[at];
      if (stored && deletes_softly_ && find_field(*stored, deleted_at_field) == Field::set) {
        stored.reset();
      }
      if (stored && id.set(ids[at], entrance->keys) && id.unfit_key()) {
        stored = texts->shortened.emplace_back(without_key(*stored, *id.unfit_key()));
      }
    }
    return StoredDocuments{texts, std::move(fetched->sources)};
  }

  void render(bson::Document document, std::string& out) const override {
    StoredForm(deletes_softly_).append(document, {}, out);
  }

  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override {
    return bson::differing_json_paths(expected, stored);
  }

 private:
  Result<std::optional<Entrance>> entrance_of(const Route& route) {
    if (const auto held = connection_.claims.hold();
        const Claim* claim = connection_.claims.find(route)) {
      Entrance entrance = claim->newest;
      if (!route.share.is_whole()) LC_TRY(update_keys(route, entrance));
      return entrance;
    }
    LC_ASSIGN(const Target target, look_at(connection_.cluster, route.target));
    return target.newest().transform([](const Index& index) { return Entrance::to(index, {}); });
  }

  /// Another process may have settled them since, and its documents would pass for foreign ones.
  Result<> update_keys(const Route& route, Entrance& entrance) {
    if (!entrance.keys.is_open()) return {};
    LC_ASSIGN(const Target target, look_at(connection_.cluster, route.target));
    const std::optional<Index>& index = target.newest();
    if (index && index->name == entrance.index) entrance.keys = index->mark.keys;
    return {};
  }

  Failure failure(Error error, const Route& route) {
    if (error.cause != Cause::target_gone && error.code != 404) return Failure(std::move(error));
    if (const auto held = connection_.claims.hold(); connection_.claims.find(route) == nullptr) {
      return retry(
          fmt::format("an index or a scroll of {} has gone while it was read", route.target));
    }
    return Failure(connection_.claims.explain_absence(route));
  }

  Result<KeyPage> next_page(const Route& route, Entrance entrance, Scan& scan, std::size_t limit,
                            Listing listing) {
    if (scan.ids.empty() && scan.left == 0) {
      LC_TRY(begin_scan(scan, std::min(limit, entrance.largest_page), listing));
    } else if (scan.ids.empty()) {
      Builder body;
      body.text("scroll", scroll_life).text("scroll_id", scan.scroll);
      LC_TRY(receive(scan, "/_search/scroll?", body));
    }
    if (!scan.ids.empty()) LC_TRY(update_keys(route, entrance));
    KeyPage page;
    for (std::size_t bytes = 0;
         !scan.ids.empty() && page.ids.size() < limit && bytes < page_bytes;) {
      const std::string& id = scan.ids.front();
      LC_ASSIGN(const std::string key, is_hashed(id) ? stored_key(entrance, id) : std::string());
      page.ids.push_back(id_of_document(id, key, entrance.keys));
      bytes += page.ids.back().view().bytes.size();
      scan.ids.pop_front();
    }
    return page;
  }

  Result<> begin_scan(Scan& scan, std::size_t size, Listing listing) {
    LC_TRY(refresh(connection_.cluster, scan.index));
    Builder body;
    body.int64("size", static_cast<std::int64_t>(size)).boolean("_source", false);
    body.open_array("sort").text("", "_doc").close();
    if (deletes_softly_ && listing == Listing::live) {
      body.open("query").open("bool").open("must_not").open("exists");
      body.text("field", deleted_at_field);
    }
    return receive(scan, fmt::format("{}/_search?scroll={}&", path_of(scan.index), scroll_life),
                   body);
  }

  /// `path` awaits the next parameter.
  Result<> receive(Scan& scan, const std::string& path, Builder& body) {
    const std::string filter =
        "error,_scroll_id,timed_out,_shards.total,_shards.successful,"
        "hits.total,hits.hits._id";
    LC_ASSIGN(const bson::OwnedDocument reply,
              connection_.cluster.call(Method::post, path + "filter_path=" + http::escape(filter),
                                       body.finish().view()));
    if (scan.scroll.empty()) scan.left = reply["hits"]["total"]["value"].as_integer();
    scan.scroll = reply["_scroll_id"].as_string();
    LC_TRY(check_shards(reply, scan.index));
    for (const bson::Element& hit : reply["hits"]["hits"].as_document()) {
      scan.ids.emplace_back(hit.value["_id"].as_string());
    }
    scan.left -= std::ssize(scan.ids);
    if (scan.left == 0 || (scan.left > 0 && !scan.ids.empty())) return {};
    // A request that was repeated on another node has skipped a page.
    return retry(fmt::format("the listing of {} has a gap", scan.index));
  }

  /// A scroll expires by itself, but the server allows only so many at once.
  void release(Scan& scan) {
    if (scan.scroll.empty()) return;
    std::ignore =
        connection_.cluster.call(Method::remove, "/_search/scroll" + path_of(scan.scroll));
    scan.scroll.clear();
  }

  Result<std::string> stored_key(const Entrance& entrance, const std::string& id) {
    const bson::OwnedValue as_it_is = bson::foreign_id(Builder().text("", id).finish()[""]);
    const bson::Value asked = as_it_is.view();
    LC_ASSIGN(const Fetched fetched, connection_.fetcher.fetch(entrance, {&asked, 1}));
    const auto stored = bson::from_plain_json(fetched.sources.front().value_or("{}"));
    return stored ? std::string((*stored)[key_field].as_string()) : "";
  }

  Scan take_scan(const std::string& name) {
    const std::scoped_lock guard(mutex_);
    auto entry = scans_.extract(name);
    return entry ? std::move(entry.mapped()) : Scan();
  }

  std::string keep_scan(Scan scan) {
    constexpr std::size_t most_scans = 16;
    const std::scoped_lock guard(mutex_);
    if (scans_.size() == most_scans) {
      // The oldest is one that its caller has given up.
      release(scans_.begin()->second);
      scans_.erase(scans_.begin());
    }
    return scans_.emplace(fmt::format("{:016x}", next_name_++), std::move(scan)).first->first;
  }

  Connection& connection_;
  bool deletes_softly_;
  std::mutex mutex_;
  std::map<std::string, Scan> scans_;
  /// Names are stored, and one of an earlier run must not be taken for one of these.
  std::uint64_t next_name_ = std::uint64_t{std::random_device()()} << 31;
};

}  // namespace

std::unique_ptr<TargetReader> make_reader(Connection& connection) {
  return std::make_unique<IndexReader>(connection);
}

}  // namespace leafcutter::search
