#pragma once

#include <mutex>
#include <optional>
#include <span>

#include "clients/mongo.h"

namespace leafcutter {

/// Which member of the source to read from. Every read goes to the same one, since the member that
/// gave the stream its position can answer for that time at once. Any thread may use it.
class MemberChoice {
 public:
  explicit MemberChoice(mongo::ReadPreference preference) : preference_(preference) {}

  /// Stays with a member until it fails, changes its role or falls far behind.
  [[nodiscard]] Result<mongo::ServerId> choose(mongo::Connection& connection);

 private:
  mongo::ReadPreference preference_;
  std::mutex mutex_;
  mongo::ServerId current_ = 0;
};

[[nodiscard]] bool is_fit_to_read(const mongo::Member& member, std::span<const mongo::Member> all,
                                  mongo::ReadPreference preference);

}  // namespace leafcutter
