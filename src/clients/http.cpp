#include "clients/http.h"

#include <curl/curl.h>
#include <fmt/format.h>

#include <array>
#include <cstdlib>
#include <system_error>

#include "clients/sha256.h"

namespace leafcutter::http {
namespace {

/// So that a node that is gone leaves time to ask the next.
constexpr Duration longest_connect = std::chrono::seconds(10);

template <auto Free>
using Freeing = decltype([](auto* pointer) { Free(pointer); });
using CurlText = std::unique_ptr<char, Freeing<curl_free>>;

class HeaderList {
 public:
  void add(const std::string& line) {
    curl_slist* longer = curl_slist_append(list_.get(), line.c_str());
    if (!list_) list_.reset(longer);
  }
  [[nodiscard]] curl_slist* get() const { return list_.get(); }

 private:
  std::unique_ptr<curl_slist, Freeing<curl_slist_free_all>> list_;
};

/// Empty if the URL is malformed or lacks the part.
std::string part_of(const std::string& url, CURLUPart part) {
  const std::unique_ptr<CURLU, Freeing<curl_url_cleanup>> parsed(curl_url());
  char* text = nullptr;
  if (curl_url_set(parsed.get(), CURLUPART_URL, url.c_str(), 0) != CURLUE_OK ||
      curl_url_get(parsed.get(), part, &text, 0) != CURLUE_OK) {
    return {};
  }
  return CurlText(text).get();
}

bool is_loopback(const std::string& url) {
  const std::string host = part_of(url, CURLUPART_HOST);
  return host == "localhost" || host == "[::1]" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

void set_tls(CURL* handle, const TlsConfig& tls) {
  const std::string authorities = tls.ca_file.empty() ? system_authorities() : tls.ca_file.string();
  if (!authorities.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, authorities.c_str());
  if (!tls.ca_file.empty()) curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
  if (!tls.cert_file.empty()) curl_easy_setopt(handle, CURLOPT_SSLCERT, tls.cert_file.c_str());
  if (!tls.key_file.empty()) curl_easy_setopt(handle, CURLOPT_SSLKEY, tls.key_file.c_str());
}

void set_login(CURL* handle, const HttpAccess& access) {
  if (const auto& aws = access.aws) {
    const std::string scope = fmt::format("aws:amz:{}:{}", aws->region, aws->service);
    curl_easy_setopt(handle, CURLOPT_AWS_SIGV4, scope.c_str());
    curl_easy_setopt(handle, CURLOPT_USERNAME, aws->access_key_id.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, aws->secret_access_key.c_str());
  } else if (!access.user.empty()) {
    curl_easy_setopt(handle, CURLOPT_USERNAME, access.user.c_str());
    curl_easy_setopt(handle, CURLOPT_PASSWORD, access.password.c_str());
  }
}

bool has_body(const Request& request) {
  return request.method != Method::get && request.method != Method::remove;
}

HeaderList headers_of(const Request& request, const HttpAccess& access) {
  HeaderList headers;
  // Or libcurl spends a round trip on asking whether it may send a large body.
  headers.add("Expect:");
  if (has_body(request)) headers.add(fmt::format("Content-Type: {}", request.content_type));
  if (!access.api_key.empty()) headers.add("Authorization: ApiKey " + access.api_key);
  if (const auto& aws = access.aws) {
    headers.add("x-amz-content-sha256: " + sha256_hex(request.body));
    if (!aws->session_token.empty()) headers.add("x-amz-security-token: " + aws->session_token);
  }
  for (const std::string& line : request.headers) headers.add(line);
  return headers;
}

void set_method(CURL* handle, const Request& request) {
  constexpr std::array names{"GET", "POST", "PUT", "PATCH", "DELETE"};
  if (has_body(request)) {
    curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{std::ssize(request.body)});
    // With a null body, libcurl would read standard input.
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is set above.
    curl_easy_setopt(handle, CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
  } else {
    curl_easy_setopt(handle, CURLOPT_HTTPGET, 1L);
  }
  curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, names.at(std::to_underlying(request.method)));
}

struct Receiver {
  Reply reply;
  std::size_t room = 0;

  static std::size_t take(char* bytes, std::size_t /*one*/, std::size_t size, void* self) {
    auto& receiver = *static_cast<Receiver*>(self);
    const std::size_t taken = std::min(size, receiver.room);
    receiver.reply.body.append(bytes, taken);
    receiver.room -= taken;
    receiver.reply.is_cut = taken < size;
    return taken;
  }
};

/// libcurl's detailed message is left out, because it may quote the URL.
Failure transport_failure(CURL* handle, CURLcode code, const std::string& url) {
  std::string message = fmt::format("{}: {}", origin(url), curl_easy_strerror(code));
  switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
      return bad_input(std::move(message), "check the url, and percent-encode what needs it");
    case CURLE_PEER_FAILED_VERIFICATION:
      return halt(fmt::format("{}: its certificate is not trusted", origin(url)),
                  "name its issuer in tls.ca_file, and use a host name that the certificate bears");
    case CURLE_SSL_CACERT_BADFILE:
      return halt(std::move(message), "check that tls.ca_file is a readable PEM file");
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CLIENTCERT:
    case CURLE_BAD_FUNCTION_ARGUMENT:
      return halt(std::move(message), "check tls.cert_file and tls.key_file");
    case CURLE_SSL_CONNECT_ERROR:
      return retry(std::move(message), "check that the server speaks TLS on this port");
    case CURLE_OPERATION_TIMEDOUT:
      return retry(fmt::format("{}: timed out", origin(url)));
    case CURLE_COULDNT_CONNECT: {
      long number = 0;
      curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &number);
      if (number != 0) message += ": " + std::generic_category().message(static_cast<int>(number));
      return retry(std::move(message));
    }
    default:
      return retry(std::move(message));
  }
}

CURL* open_handle() {
  [[maybe_unused]] static const CURLcode once = curl_global_init(CURL_GLOBAL_DEFAULT);
  return curl_easy_init();
}

}  // namespace

void Client::Closer::operator()(void* handle) const { curl_easy_cleanup(handle); }

Client::Client(HttpAccess access) : access_(std::move(access)), handle_(open_handle()) {
  CURL* handle = handle_.get();
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "leafcutter");
  curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, long{mebibyte / 4});
  curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, long{access_.timeout.count()});
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS,
                   long{std::min(access_.timeout, longest_connect).count()});
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, &Receiver::take);
  set_tls(handle, access_.tls);
  set_login(handle, access_);
}

Result<Reply> Client::send(const Request& request) {
  CURL* handle = handle_.get();
  const HeaderList headers = headers_of(request, access_);
  Receiver receiver{.room = request.longest_reply};
  curl_easy_setopt(handle, CURLOPT_URL, request.url.c_str());
  // A proxy named in the environment would reach its own loopback, not ours.
  curl_easy_setopt(handle, CURLOPT_PROXY, is_loopback(request.url) ? "" : nullptr);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &receiver);
  set_method(handle, request);

  const CURLcode code = curl_easy_perform(handle);
  curl_easy_setopt(handle, CURLOPT_HTTPHEADER, nullptr);
  if (code != CURLE_OK && !receiver.reply.is_cut) {
    return transport_failure(handle, code, request.url);
  }
  long status = 0;
  curl_off_t seconds = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(handle, CURLINFO_RETRY_AFTER, &seconds);
  receiver.reply.status = static_cast<int>(status);
  receiver.reply.retry_after = std::chrono::seconds(std::max<curl_off_t>(seconds, 0));
  return std::move(receiver.reply);
}

std::optional<std::string> Client::header(const std::string& name) const {
  curl_header* found = nullptr;
  if (curl_easy_header(handle_.get(), name.c_str(), 0, CURLH_HEADER, -1, &found) != CURLHE_OK) {
    return std::nullopt;
  }
  return found->value;
}

// The path that is compiled into libcurl is that of the machine that built it.
std::string system_authorities() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no variable is set once there are threads.
  if (const char* named = std::getenv("SSL_CERT_FILE"); named != nullptr && *named != '\0') {
    return named;
  }
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  return {};
}

std::string origin(const std::string& url) {
  const std::string host = part_of(url, CURLUPART_HOST);
  if (host.empty()) return "the url";
  const std::string port = part_of(url, CURLUPART_PORT);
  return fmt::format("{}://{}{}{}", part_of(url, CURLUPART_SCHEME), host, port.empty() ? "" : ":",
                     port);
}

Error refusal(const std::string& url, const Reply& reply) {
  const int status = reply.status;
  Error error{.message = fmt::format("{} answered {}", origin(url), status),
              .code = status,
              .retry_after = reply.retry_after};
  if (status == 408 || status == 429 || status >= 500) {
    error.remedy = Remedy::retry;
  } else if (status == 413) {
    error.remedy = Remedy::reject;
    error.message += ": the request is too large";
  } else if (status == 401 || status == 403) {
    error.hint = "check the credentials, and what they are allowed to do";
  } else if (status >= 300 && status < 400) {
    error.hint = "redirects are not followed, so set url to the final address";
  }
  return error;
}

std::string escape(std::string_view text) {
  if (text.empty()) return {};
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is passed.
  return CurlText(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size()))).get();
}

}  // namespace leafcutter::http
