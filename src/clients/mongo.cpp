#include "clients/mongo.h"

#include <arpa/inet.h>
#include <mongoc/mongoc.h>

#include <algorithm>
#include <mutex>
#include <span>
#include <thread>
#include <utility>

#include "bson/builder.h"
#include "clients/mongo_errors.h"

namespace leafcutter::mongo {
namespace {

template <class Handle, void (*Destroy)(Handle*)>
using Owned = std::unique_ptr<Handle, decltype([](Handle* handle) { Destroy(handle); })>;

/// A document that the driver fills in.
struct Filled {
  Filled() { bson_init(&document); }
  ~Filled() { bson_destroy(&document); }
  Filled(const Filled&) = delete;
  Filled& operator=(const Filled&) = delete;

  bson_t document;
};

bson::Document view_of(const bson_t* document) {
  return bson::Document({reinterpret_cast<const char*>(bson_get_data(document)), document->len});
}

void set_up_driver() {
  static std::once_flag once;
  std::call_once(once, [] {
    // Its messages quote URIs.
    mongoc_log_set_handler([](mongoc_log_level_t, const char*, const char*, void*) {}, nullptr);
    mongoc_init();
  });
}

bool is_local(const mongoc_host_list_t& host) {
  const std::string_view name = host.host;
  in_addr address{};
  return host.family == AF_UNIX || name == "localhost" || name == "::1" ||
         (inet_pton(AF_INET, host.host, &address) == 1 && name.starts_with("127."));
}

/// An `@`, `/` or `?` in a password that is not escaped makes the rest of it pass for a host, which
/// messages would name, or the start of it for a port.
bool has_password_astray(const mongoc_uri_t* uri) {
  const std::string_view text = mongoc_uri_get_string(uri);
  const std::size_t expected = mongoc_uri_get_username(uri) == nullptr ? 0 : 1;
  const std::string_view before_values = text.substr(0, text.find('=', text.find('?')));
  return std::cmp_greater(std::ranges::count(before_values, '@'), expected);
}

void apply_defaults(mongoc_uri_t* uri, int timeout_factor) {
  const auto set_default = [&](const char* option, std::int32_t value, std::int32_t factor = 1) {
    mongoc_uri_set_option_as_int32(uri, option,
                                   factor * mongoc_uri_get_option_as_int32(uri, option, value));
  };
  set_default(MONGOC_URI_SOCKETTIMEOUTMS, 30'000, timeout_factor);
  set_default(MONGOC_URI_CONNECTTIMEOUTMS, 5'000);
  set_default(MONGOC_URI_SERVERSELECTIONTIMEOUTMS, 5'000);
  set_default(MONGOC_URI_HEARTBEATFREQUENCYMS, 2'000);
  if (mongoc_uri_get_appname(uri) == nullptr) mongoc_uri_set_appname(uri, "leafcutter");

  const mongoc_host_list_t* host = mongoc_uri_get_hosts(uri);
  bool is_remote = host == nullptr;
  for (; host != nullptr; host = host->next) is_remote = is_remote || !is_local(*host);
  if (is_remote && view_of(mongoc_uri_get_compressors(uri)).empty()) {
    mongoc_uri_set_compressors(uri, "zstd");
  }
}

ReadPreference read_preference_of(const mongoc_uri_t* uri) {
  switch (mongoc_read_prefs_get_mode(mongoc_uri_get_read_prefs_t(uri))) {
    case MONGOC_READ_SECONDARY:
    case MONGOC_READ_SECONDARY_PREFERRED:
      return ReadPreference::for_secondary;
    case MONGOC_READ_NEAREST:
      return ReadPreference::nearest;
    case MONGOC_READ_PRIMARY_PREFERRED:
      return ReadPreference::for_primary;
    default:
      // The driver does not tell "primary" from no preference.
      return strcasestr(mongoc_uri_get_string(uri), "readPreference=") != nullptr
                 ? ReadPreference::for_primary
                 : ReadPreference::unset;
  }
}

bson::OwnedDocument write_concern_of(const mongoc_uri_t* uri) {
  const mongoc_write_concern_t* given = mongoc_uri_get_write_concern(uri);
  bson::Builder concern;
  if (mongoc_write_concern_get_w(given) > 0) {
    concern.int32("w", mongoc_write_concern_get_w(given));
  } else {
    const char* tag = mongoc_write_concern_get_wtag(given);
    concern.text("w", tag != nullptr ? tag : "majority");
  }
  concern.boolean(
      "j", !mongoc_write_concern_journal_is_set(given) || mongoc_write_concern_get_journal(given));
  // Before the socket's timeout, so that the server can say why.
  const std::int32_t timeout = mongoc_uri_get_option_as_int32(uri, MONGOC_URI_SOCKETTIMEOUTMS, 0);
  return concern.int32("wtimeout", timeout / 4 * 3).finish();
}

Error error_of(const bson_error_t& error, bson::Document reply) {
  if (error.domain == MONGOC_ERROR_SERVER) return server_error(reply);
  if (error.domain == MONGOC_ERROR_CLIENT && error.code == MONGOC_ERROR_CLIENT_AUTHENTICATE) {
    return login_error(error.message);
  }
  return network_error(error.message);
}

Role role_of(std::string_view type) {
  if (type == "RSPrimary") return Role::primary;
  if (type == "RSSecondary") return Role::secondary;
  return type == "Mongos" || type == "Standalone" || type == "LoadBalancer" ? Role::sole
                                                                            : Role::unavailable;
}

Result<ServerId> select(mongoc_client_t* client, const mongoc_read_prefs_t* preference) {
  bson_error_t error{};
  const Owned<mongoc_server_description_t, mongoc_server_description_destroy> server(
      mongoc_client_select_server(client, preference == nullptr, preference, &error));
  if (!server) return Failure(error_of(error, {}));
  return mongoc_server_description_id(server.get());
}

}  // namespace

struct Pool::Handles {
  Owned<mongoc_client_pool_t, mongoc_client_pool_destroy> pool;
  Owned<mongoc_read_prefs_t, mongoc_read_prefs_destroy> preference;
  ReadPreference read_preference = ReadPreference::unset;
  Duration timeout{};
  bson::OwnedDocument write_concern;
  std::string database;
};

Result<std::unique_ptr<Pool>> Pool::open(const std::string& uri, const Location& location,
                                         int timeout_factor) {
  set_up_driver();
  const Owned<mongoc_uri_t, mongoc_uri_destroy> parsed(
      mongoc_uri_new_with_error(uri.c_str(), nullptr));
  if (!parsed || has_password_astray(parsed.get())) {
    return bad_input(location.text() + ": uri is not a valid MongoDB URI",
                     "check its form and options, and percent-encode any of : / ? # [ ] @ % in the "
                     "user name and password");
  }
  apply_defaults(parsed.get(), timeout_factor);

  auto handles = std::make_unique<Handles>();
  bson_error_t error{};
  handles->pool.reset(mongoc_client_pool_new_with_error(parsed.get(), &error));
  if (!handles->pool) return Failure(network_error(error.message));
  mongoc_client_pool_set_error_api(handles->pool.get(), MONGOC_ERROR_API_VERSION_2);
  handles->read_preference = read_preference_of(parsed.get());
  handles->preference.reset(
      handles->read_preference == ReadPreference::unset
          ? mongoc_read_prefs_new(MONGOC_READ_SECONDARY_PREFERRED)
          : mongoc_read_prefs_copy(mongoc_uri_get_read_prefs_t(parsed.get())));
  handles->timeout =
      Duration(mongoc_uri_get_option_as_int32(parsed.get(), MONGOC_URI_SOCKETTIMEOUTMS, 0));
  handles->write_concern = write_concern_of(parsed.get());
  if (const char* database = mongoc_uri_get_database(parsed.get())) handles->database = database;
  return std::unique_ptr<Pool>(new Pool(std::move(handles)));
}

Pool::Pool(std::unique_ptr<Handles> handles) : handles_(std::move(handles)) {}

Pool::~Pool() {
  // The driver takes up to half a second to stop its monitors, which nobody need wait for.
  std::thread([handles = std::move(handles_)] {}).detach();
}

Connection Pool::connect() const { return Connection(*this); }
Duration Pool::timeout() const { return handles_->timeout; }
ReadPreference Pool::read_preference() const { return handles_->read_preference; }
bson::Document Pool::write_concern() const { return handles_->write_concern.view(); }
std::string_view Pool::database() const { return handles_->database; }

struct Connection::Handles {
  explicit Handles(const Pool::Handles& from)
      : pool(from), client(mongoc_client_pool_pop(from.pool.get())) {}
  ~Handles() {
    session.reset();
    mongoc_client_pool_push(pool.pool.get(), client);
  }
  Handles(const Handles&) = delete;
  Handles& operator=(const Handles&) = delete;

  const Pool::Handles& pool;
  mongoc_client_t* client;
  Owned<mongoc_client_session_t, mongoc_client_session_destroy> session;
};

Connection::Connection(const Pool& pool) : handles_(std::make_unique<Handles>(*pool.handles_)) {}
Connection::~Connection() = default;
Connection::Connection(Connection&& other) noexcept = default;
Connection& Connection::operator=(Connection&& other) noexcept = default;

Result<ServerId> Connection::select_primary() { return select(handles_->client, nullptr); }

Result<ServerId> Connection::select_for_reading() {
  return select(handles_->client, handles_->pool.preference.get());
}

std::vector<Member> Connection::members() const {
  std::size_t count = 0;
  mongoc_server_description_t** servers =
      mongoc_client_get_server_descriptions(handles_->client, &count);
  std::vector<Member> members;
  for (mongoc_server_description_t* server : std::span(servers, count)) {
    const bson::Document hello = view_of(mongoc_server_description_hello_response(server));
    members.push_back({mongoc_server_description_id(server),
                       role_of(mongoc_server_description_type(server)),
                       WallTime(Duration(hello["lastWrite"]["lastWriteDate"].as_integer())),
                       Duration(mongoc_server_description_round_trip_time(server))});
  }
  mongoc_server_descriptions_destroy_all(servers, count);
  return members;
}

Result<> Connection::start_session() {
  if (handles_->session) return {};
  const Owned<mongoc_session_opt_t, mongoc_session_opts_destroy> options(mongoc_session_opts_new());
  mongoc_session_opts_set_causal_consistency(options.get(), false);
  bson_error_t error{};
  handles_->session.reset(mongoc_client_start_session(handles_->client, options.get(), &error));
  if (!handles_->session) return Failure(error_of(error, {}));
  return {};
}

Result<bson::OwnedDocument> Connection::session_id() {
  LC_TRY(start_session());
  return bson::OwnedDocument(view_of(mongoc_client_session_get_lsid(handles_->session.get())));
}

Result<Reply> Connection::run(ServerId server, const std::string& database,
                              const bson::OwnedDocument& command) {
  return send(server, database, command.view(), false);
}

Result<Reply> Connection::run_on_primary(const std::string& database,
                                         const bson::OwnedDocument& command) {
  LC_ASSIGN(const ServerId primary, select_primary());
  return run(primary, database, command);
}

Result<Reply> Connection::read(ServerId server, const std::string& database,
                               const bson::OwnedDocument& command) {
  return send(server, database, command.view(), true);
}

Result<Reply> Connection::send(ServerId server, const std::string& database, bson::Document command,
                               bool is_read) {
  LC_TRY(start_session());
  bson_error_t error{};
  Filled options;
  bson_append_int64(&options.document, "serverId", -1, server);
  if (!mongoc_client_session_append(handles_->session.get(), &options.document, &error)) {
    return Failure(error_of(error, {}));
  }
  bson_t body;
  bson_init_static(&body, reinterpret_cast<const std::uint8_t*>(&command.bytes().front()),
                   command.bytes().size());
  const auto reply = std::make_shared<Filled>();
  const bool is_ok =
      mongoc_client_command_with_opts(handles_->client, database.c_str(), &body,
                                      is_read ? handles_->pool.preference.get() : nullptr,
                                      &options.document, &reply->document, &error);

  const bson::Document answer = view_of(&reply->document);
  const bson::Value write_error = answer["writeErrors"]["0"];
  if (is_ok && !write_error && !answer["writeConcernError"]) return Reply{reply, answer};
  Error failure = !is_ok        ? error_of(error, answer)
                  : write_error ? server_error(write_error.as_document())
                                : write_concern_error(answer["writeConcernError"].as_document());
  return Failure(naming_command(std::move(failure), database, command));
}

}  // namespace leafcutter::mongo
