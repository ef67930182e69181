#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "clients/sqlite.h"
#include "ports/sink.h"

namespace leafcutter::sqlite {

/// Reads a sink's file through a connection of its own, which cannot change or create it.
class Reader final : public TargetReader {
 public:
  Reader(std::filesystem::path path, Deletes deletes) : path_(std::move(path)), deletes_(deletes) {}

  Result<KeyPage> keys(const Route& route, const std::string& from, std::size_t limit,
                       Listing listing) override;
  Result<StoredDocuments> fetch(const Route& route, std::span<const bson::Value> ids) override;
  void render(bson::Document document, std::string& out) const override;
  [[nodiscard]] std::vector<std::string> differing_paths(std::string_view expected,
                                                         std::string_view stored) const override;

  /// Runs `work` on one snapshot of the file, or not at all if there is no file.
  [[nodiscard]] Result<> read(const std::function<Result<>(Database&)>& work);

  /// The next read opens the file again.
  void close();

 private:
  std::filesystem::path path_;
  Deletes deletes_;
  std::mutex mutex_;
  std::optional<Database> database_;
};

}  // namespace leafcutter::sqlite
