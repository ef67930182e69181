#pragma once

#include <atomic>
#include <mutex>

#include "bson/key.h"
#include "ports/sink.h"
#include "sinks/redis/server.h"

namespace leafcutter::redis {

/// Has a connection of its own, so that a long SCAN holds up no write.
class Reader final : public TargetReader {
 public:
  Reader(const RedisUrl& url, Deletes deletes) : deletes_(deletes), server_(url) {}

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override;
  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override;
  void render(bson::Document document, std::string& out) const override;
  [[nodiscard]] bool may_lack_documents() const override { return may_lack_documents_; }
  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override;

  /// Looks at every key of the database before it says no.
  [[nodiscard]] Result<bool> holds_keys(std::string_view target);
  void set_up(const Owner& owner, bool may_lack_documents);

 private:
  [[nodiscard]] Result<bson::KeyType> key_type_of(const Route& route);
  [[nodiscard]] Result<std::vector<Reply>> unmarked(std::vector<Reply> keys);

  Deletes deletes_;
  std::atomic<bool> may_lack_documents_ = false;
  std::mutex mutex_;
  Server server_;
  Owner owner_;
};

}  // namespace leafcutter::redis
