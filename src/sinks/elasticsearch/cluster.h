#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "bson/view.h"
#include "clients/http.h"

namespace leafcutter::search {

/// To a request about indexes.
inline constexpr std::size_t longest_answer = 32 * mebibyte;

/// The nodes of one cluster. Requests take turns among those that answer. Any thread may call it.
class Cluster {
 public:
  /// `own` outlives it.
  explicit Cluster(const SearchSinkConfig& own);

  /// Makes sure that some node answers.
  [[nodiscard]] Result<> connect();
  /// Equal for two connected sinks that reach one cluster.
  [[nodiscard]] std::string identity() const;

  /// `request.url` is the path and the query. The next node stands in for one that cannot be
  /// reached, so the request must be harmless to repeat. A status outside 2xx is an error, and its
  /// `code`; the server's reason, which may quote a document, is left out.
  [[nodiscard]] Result<http::Reply> send(const http::Request& request);
  /// For a request that holds no document, so that the reason for a status of 400 is passed on.
  [[nodiscard]] Result<bson::OwnedDocument> call(http::Method method, const std::string& path,
                                                 std::optional<bson::Document> body = {});
  /// The same for a change of the cluster's state, which every node must acknowledge.
  [[nodiscard]] Result<> change(http::Method method, const std::string& path,
                                std::optional<bson::Document> body = {});

 private:
  struct Node {
    std::string url;
    bool is_identified = false;
    Instant avoided_until{};
  };
  enum class Reasons : std::uint8_t { withheld, shown };

  Result<http::Reply> ask_any(const http::Request& request, Reasons reasons);
  Result<http::Reply> ask(http::Client& client, Node& node, http::Request request, Reasons reasons);
  Result<> identify(http::Client& client, Node& node);
  Node& next_node();

  const SearchSinkConfig& own_;
  mutable std::mutex mutex_;
  std::vector<Node> nodes_;
  std::size_t turn_ = 0;
  std::string uuid_;
  std::vector<std::unique_ptr<http::Client>> idle_;
};

/// The path of an index or an alias.
[[nodiscard]] inline std::string path_of(std::string_view name) { return '/' + http::escape(name); }

}  // namespace leafcutter::search
