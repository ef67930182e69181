#include "clients/redis_socket.h"

#include <curl/curl.h>
#include <fmt/format.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <limits>

namespace leafcutter::redis {
namespace {

constexpr Duration longest_connect = std::chrono::seconds(10);

void set_file(CURL* handle, CURLoption option, const std::filesystem::path& file) {
  if (!file.empty()) curl_easy_setopt(handle, option, file.c_str());
}

Failure connect_failure(CURLcode code, const std::string& place) {
  std::string message =
      fmt::format("cannot connect to Redis at {}: {}", place, curl_easy_strerror(code));
  switch (code) {
    case CURLE_PEER_FAILED_VERIFICATION:
      return halt(fmt::format("the TLS certificate of Redis at {} is not trusted, has expired or "
                              "is for another host",
                              place),
                  "check the host in the URL, and set ca_file to the authority that signed it");
    case CURLE_SSL_CACERT_BADFILE:
      return halt(std::move(message), "check ca_file");
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_BAD_FUNCTION_ARGUMENT:
      return halt(std::move(message), "check cert_file and key_file");
    case CURLE_URL_MALFORMAT:
      return halt(std::move(message), "check the host in the URL");
    case CURLE_SSL_CONNECT_ERROR:
      return retry(std::move(message), "if that port has no TLS, use redis://");
    default:
      return retry(std::move(message));
  }
}

}  // namespace

Socket::Socket(const RedisUrl& url)
    : handle_(curl_easy_init(), curl_easy_cleanup),
      place_(url.place()),
      uses_tls_(url.uses_tls),
      timeout_(url.timeout) {}

Result<Socket> Socket::open(const RedisUrl& url) {
  Socket socket(url);
  CURL* const handle = socket.handle_.get();
  if (handle == nullptr) return retry("libcurl could not start");
  // The scheme only switches TLS on: no HTTP is spoken.
  const std::string address =
      fmt::format("{}://{}:{}", url.uses_tls ? "https" : "http", url.host, url.port);
  curl_easy_setopt(handle, CURLOPT_URL, address.c_str());
  curl_easy_setopt(handle, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(handle, CURLOPT_SSL_ENABLE_ALPN, 0L);
  // Or http_proxy in the environment would get the password.
  curl_easy_setopt(handle, CURLOPT_PROXY, "");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                   static_cast<long>(std::min(url.timeout, longest_connect).count()));
  set_file(handle, CURLOPT_CAINFO, url.tls.ca_file);
  if (!url.tls.ca_file.empty()) curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  set_file(handle, CURLOPT_SSLCERT, url.tls.cert_file);
  set_file(handle, CURLOPT_SSLKEY, url.tls.key_file);
  CURLcode code = curl_easy_perform(handle);
  if (code == CURLE_OK)
    code = curl_easy_getinfo(handle, CURLINFO_ACTIVESOCKET, &socket.descriptor_);
  if (code != CURLE_OK) return connect_failure(code, socket.place_);
  return socket;
}

void Socket::start_exchange() { deadline_ = std::chrono::steady_clock::now() + timeout_; }

Result<> Socket::send(std::string_view bytes) {
  while (!bytes.empty()) {
    std::size_t sent = 0;
    const CURLcode code = curl_easy_send(handle_.get(), bytes.data(), bytes.size(), &sent);
    if (code == CURLE_AGAIN) {
      LC_TRY(wait_for(POLLOUT));
    } else if (code != CURLE_OK) {
      return lost();
    }
    bytes.remove_prefix(sent);
  }
  return {};
}

Result<std::string_view> Socket::receive(std::span<char> buffer) {
  while (true) {
    std::size_t size = 0;
    const CURLcode code = curl_easy_recv(handle_.get(), buffer.data(), buffer.size(), &size);
    if (code == CURLE_OK && size > 0) return std::string_view(buffer.data(), size);
    if (code != CURLE_AGAIN) return lost();
    LC_TRY(wait_for(POLLIN));
  }
}

bool Socket::is_quiet() {
  char byte = 0;
  std::size_t size = 0;
  return curl_easy_recv(handle_.get(), &byte, 1, &size) == CURLE_AGAIN;
}

Result<> Socket::wait_for(short event) const {
  const auto left = std::chrono::ceil<Duration>(deadline_ - std::chrono::steady_clock::now());
  if (left <= Duration{}) {
    return retry(fmt::format("Redis at {} did not answer within {} ms", place_, timeout_.count()));
  }
  pollfd watched{.fd = descriptor_, .events = event};
  const auto wait = std::min<Duration::rep>(left.count(), std::numeric_limits<int>::max());
  if (::poll(&watched, 1, static_cast<int>(wait)) < 0 && errno != EINTR) return lost();
  return {};
}

Failure Socket::lost() const {
  return retry(fmt::format("the connection to Redis at {} was closed", place_),
               uses_tls_ ? "if it always is, the server may want a cert_file"
                         : "if it always is, the server may want rediss://");
}

}  // namespace leafcutter::redis
