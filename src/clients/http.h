#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/error.h"
#include "config/destinations.h"

namespace leafcutter::http {

enum class Method : std::uint8_t { get, post, put, patch, remove };

struct Request {
  Method method = Method::get;
  std::string url;
  std::string_view body;  ///< Not for get and remove.
  std::string_view content_type = "application/json";
  std::span<const std::string> headers;  ///< Each like `Name: value`, without a line break.
  std::size_t longest_reply = mebibyte;
};

struct Reply {
  int status = 0;
  std::string body;
  bool is_cut = false;     ///< The body went on beyond Request::longest_reply.
  Duration retry_after{};  ///< From `Retry-After`, in either of its forms.

  [[nodiscard]] bool succeeded() const { return status >= 200 && status < 300; }
};

/// Keeps its connections open between requests, and follows no redirect. One thread at a time.
class Client {
 public:
  explicit Client(HttpAccess access);

  /// A reply of any status is a success here. An error names only the origin of the URL.
  [[nodiscard]] Result<Reply> send(const Request& request);
  /// Of the last reply.
  [[nodiscard]] std::optional<std::string> header(const std::string& name) const;

 private:
  struct Closer {
    void operator()(void* handle) const;
  };

  HttpAccess access_;
  std::unique_ptr<void, Closer> handle_;
};

/// The file of the authorities that the system trusts. Empty if none is found.
[[nodiscard]] std::string system_authorities();

/// Scheme, host and port: the part of a URL that may be shown, since secrets sit in all the others.
[[nodiscard]] std::string origin(const std::string& url);

/// What a status outside 2xx usually means: 408, 429 and 5xx pass, 413 is Remedy::reject, and the
/// others halt. `Error::code` is the status. The body is not quoted.
[[nodiscard]] Error refusal(const std::string& url, const Reply& reply);

/// `text` as one segment of a path, or as one value of a query.
[[nodiscard]] std::string escape(std::string_view text);

}  // namespace leafcutter::http
