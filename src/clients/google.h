#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

/// What the program needs of google-cloud-cpp. It is built from src/google into a module of its
/// own, which is loaded on first use.
namespace leafcutter::google_cloud {

/// gRPC's status codes.
enum class Code : std::uint8_t {
  ok = 0,
  invalid_argument = 3,
  deadline_exceeded = 4,
  not_found = 5,
  permission_denied = 7,
  resource_exhausted = 8,
  unimplemented = 12,
  unavailable = 14,
  unauthenticated = 16,
};

struct Status {
  Code code = Code::ok;
  std::string name;     ///< Of the code, such as UNAVAILABLE, and of BigQuery's own if it has one.
  std::string message;  ///< The server's, so it may quote a row.
};

struct RowError {
  std::size_t index = 0;
  std::string message;  ///< The server's, so it may quote the row.
};

/// With an error or with row errors, no row of the request was written.
struct AppendReply {
  Status status;
  std::vector<RowError> row_errors;
};

/// One AppendRows call of the Storage Write API, on a connection of its own. Rows are protocol
/// buffers with the columns of formats::row::fields, numbered from 1. One thread at a time.
class AppendStream {
 public:
  virtual ~AppendStream() = default;

  /// Takes a serialized ProtoRows, and returns once it is on its way. After a failure, receive()
  /// gives the replies that had come, and then the cause.
  [[nodiscard]] virtual bool send(const std::string& write_stream, std::string rows,
                                  Duration timeout) = 0;
  /// The reply to the oldest request that has had none. An unexpected value ends the stream.
  [[nodiscard]] virtual std::expected<AppendReply, Status> receive(Duration timeout) = 0;
};

struct Token {
  std::string text;
  WallTime expires;
};

/// Any thread may call it.
class Credentials {
 public:
  virtual ~Credentials() = default;

  /// Cached until shortly before it expires.
  [[nodiscard]] virtual std::expected<Token, Status> token() = 0;
};

struct StreamSetup {
  std::string emulator;     ///< HOST:PORT, reached without TLS and credentials. Empty: Google.
  Token token;              ///< For Google.
  std::string authorities;  ///< A PEM file. Empty: the library's.
  std::string routing;      ///< The value of `x-goog-request-params`.
  Duration timeout{};       ///< For a connection that takes no more bytes.
};

/// Nothing here contacts a server yet.
struct Module {
  /// From the JSON of a service account's key; if that is empty, Google's defaults.
  std::unique_ptr<Credentials> (*credentials)(const std::string& key,
                                              const std::string& authorities);
  std::unique_ptr<AppendStream> (*append_stream)(const StreamSetup& setup);
};

[[nodiscard]] Result<const Module*> load_module();

}  // namespace leafcutter::google_cloud

/// The one symbol that is looked up in the module.
extern "C" const leafcutter::google_cloud::Module leafcutter_google_module;
