#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/time.h"
#include "bson/view.h"
#include "config/collection_rules.h"

/// The owning wrappers of libmongoc. Everything is sent as a plain command, since the driver's
/// helpers hide the ends of batches, retry by themselves and refuse legal documents.
namespace leafcutter::mongo {

struct Reply {
  std::shared_ptr<const void> owner;
  bson::Document body;

  [[nodiscard]] bson::Value operator[](std::string_view name) const { return body[name]; }
};

/// The driver's number for a member of the deployment.
using ServerId = std::uint32_t;

enum class Role : std::uint8_t { primary, secondary, sole, unavailable };

struct Member {
  ServerId id = 0;
  Role role = Role::unavailable;  ///< `sole` is a mongos or a standalone server.
  WallTime last_write;
  Duration round_trip{};
};

enum class ReadPreference : std::uint8_t { unset, for_primary, for_secondary, nearest };

class Connection;

/// A deployment. Any thread may use it; it outlives its connections.
class Pool {
 public:
  /// Reaches no server yet. Options in the URI outrank our defaults. `timeout_factor` stretches the
  /// time that a reply may take.
  [[nodiscard]] static Result<std::unique_ptr<Pool>> open(const std::string& uri,
                                                          const Location& location,
                                                          int timeout_factor = 1);
  ~Pool();
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  [[nodiscard]] Connection connect() const;
  /// How long a reply may take.
  [[nodiscard]] Duration timeout() const;
  [[nodiscard]] ReadPreference read_preference() const;
  /// The URI's, or majority; journalled unless the URI says otherwise.
  [[nodiscard]] bson::Document write_concern() const;
  /// The URI's; empty if it names none.
  [[nodiscard]] std::string_view database() const;

 private:
  friend class Connection;
  struct Handles;
  explicit Pool(std::unique_ptr<Handles> handles);

  std::unique_ptr<Handles> handles_;
};

/// A client with a session of its own. Used by one thread at a time.
class Connection {
 public:
  explicit Connection(const Pool& pool);
  ~Connection();
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;

  [[nodiscard]] Result<ServerId> select_primary();
  /// By the URI's read preference, or else secondaryPreferred.
  [[nodiscard]] Result<ServerId> select_for_reading();
  /// As the driver last saw them.
  [[nodiscard]] std::vector<Member> members() const;
  [[nodiscard]] Result<bson::OwnedDocument> session_id();

  /// Also fails on a write error or a write concern error in the reply. See mongo_errors.h.
  [[nodiscard]] Result<Reply> run(ServerId server, const std::string& database,
                                  const bson::OwnedDocument& command);
  [[nodiscard]] Result<Reply> run_on_primary(const std::string& database,
                                             const bson::OwnedDocument& command);
  /// With the read preference, which a secondary needs and a mongos passes on.
  [[nodiscard]] Result<Reply> read(ServerId server, const std::string& database,
                                   const bson::OwnedDocument& command);

 private:
  struct Handles;
  [[nodiscard]] Result<> start_session();
  [[nodiscard]] Result<Reply> send(ServerId server, const std::string& database,
                                   bson::Document command, bool is_read);

  std::unique_ptr<Handles> handles_;
};

}  // namespace leafcutter::mongo
