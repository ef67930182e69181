#include "clients/redis.h"

#include <fmt/format.h>
#include <hiredis/hiredis.h>

#include <array>
#include <optional>

#include "base/bytes.h"
#include "clients/redis_errors.h"
#include "clients/redis_socket.h"

namespace leafcutter::redis {
namespace {

/// The error replies of one exchange.
struct Refusals {
  OtherTypes other_types;
  std::optional<std::string> first;

  void note(std::string_view reply) {
    if (other_types == OtherTypes::give_nil && reply.starts_with("WRONGTYPE")) return;
    if (!first) first = reply;
  }
};

Reply converted(const redisReply& raw, Refusals& refusals) {
  switch (raw.type) {
    case REDIS_REPLY_INTEGER:
      return {.kind = Reply::Kind::integer, .integer = raw.integer};
    case REDIS_REPLY_STRING:
    case REDIS_REPLY_STATUS:
      return {.kind = Reply::Kind::text, .text = {raw.str, raw.len}};
    case REDIS_REPLY_ARRAY: {
      Reply array{.kind = Reply::Kind::array};
      array.elements.reserve(raw.elements);
      for (const redisReply* element : std::span(raw.element, raw.elements)) {
        array.elements.push_back(converted(*element, refusals));
      }
      return array;
    }
    case REDIS_REPLY_ERROR:
      refusals.note({raw.str, raw.len});
      return {};
    default:
      return {};
  }
}

Result<> check_mode(const Reply& hello, const std::string& place) {
  for (std::size_t at = 0; at + 1 < hello.elements.size(); at += 2) {
    if (hello.elements[at].text != "mode") continue;
    const std::string& mode = hello.elements[at + 1].text;
    if (mode == "cluster") return Failure(cluster_refusal(place));
    if (mode == "sentinel") {
      return halt(fmt::format("{} is a Redis Sentinel, which is not supported", place),
                  "name the primary, or an address that follows it");
    }
  }
  return {};
}

}  // namespace

void Commands::add(std::span<const std::string_view> arguments) {
  begin(arguments.size());
  for (const std::string_view bytes : arguments) argument(bytes);
}

void Commands::begin(std::size_t arguments) {
  append_length('*', arguments);
  ++count_;
}

void Commands::argument(std::string_view bytes) {
  append_length('$', bytes.size());
  bytes_.append(bytes).append("\r\n");
}

void Commands::clear() {
  if (bytes_.capacity() > 8 * mebibyte) std::string().swap(bytes_);
  bytes_.clear();
  count_ = 0;
}

void Commands::append_length(char type, std::size_t length) {
  const fmt::format_int digits(length);
  bytes_.push_back(type);
  bytes_.append(digits.data(), digits.size()).append("\r\n");
}

/// One socket, and what has been read from it.
class Connection::Session {
 public:
  Session(Socket socket, std::string place)
      : socket_(std::move(socket)), place_(std::move(place)) {}

  [[nodiscard]] bool is_usable() { return socket_.is_quiet(); }

  [[nodiscard]] Result<std::vector<Reply>> exchange(const Commands& commands,
                                                    OtherTypes other_types = OtherTypes::fail) {
    socket_.start_exchange();
    // A server that hangs up may have said why, so read even if this fails.
    const Result<> sent = socket_.send(commands.bytes());
    std::vector<Reply> replies;
    replies.reserve(commands.count());
    Refusals refusals{other_types};
    while (replies.size() < commands.count()) {
      Result<Reply> reply = read(refusals);
      if (!reply && refusals.first) break;
      LC_ASSIGN(replies.emplace_back(), std::move(reply));
    }
    if (refusals.first) return Failure(classify(*refusals.first, place_));
    LC_TRY(sent);
    return replies;
  }

 private:
  Result<Reply> read(Refusals& refusals) {
    void* raw = nullptr;
    while (redisReaderGetReply(reader_.get(), &raw) == REDIS_OK) {
      if (raw != nullptr) {
        const std::unique_ptr<void, void (*)(void*)> owner(raw, freeReplyObject);
        return converted(*static_cast<const redisReply*>(raw), refusals);
      }
      LC_ASSIGN(const std::string_view bytes, socket_.receive(buffer_));
      redisReaderFeed(reader_.get(), bytes.data(), bytes.size());
    }
    return halt(fmt::format("what answers at {} is not Redis", place_),
                "check the port, and whether it needs rediss://");
  }

  Socket socket_;
  std::string place_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_{redisReaderCreate(),
                                                               redisReaderFree};
  std::array<char, 64 * kibibyte> buffer_{};
};

Connection::Connection(RedisUrl url) : url_(std::move(url)) {}
Connection::Connection(Connection&&) noexcept = default;
Connection& Connection::operator=(Connection&&) noexcept = default;
Connection::~Connection() = default;

Result<std::vector<Reply>> Connection::run(const Commands& commands) {
  // A server with a `timeout` hangs up on the idle, which is no reason to fail.
  if (!session_ || !session_->is_usable()) LC_TRY(open());
  return proceed(commands);
}

Result<std::vector<Reply>> Connection::proceed(const Commands& commands, OtherTypes other_types) {
  if (!session_) return retry(fmt::format("the connection to Redis at {} is gone", url_.place()));
  auto replies = session_->exchange(commands, other_types);
  // Also after a refusal: a transaction may be open, or the name may lead to a new primary by now.
  if (!replies) session_.reset();
  return replies;
}

Result<Reply> Connection::call(std::span<const std::string_view> arguments) {
  Commands command;
  command.add(arguments);
  LC_ASSIGN(std::vector<Reply> replies, run(command));
  return std::move(replies.front());
}

Result<> Connection::open() {
  session_.reset();
  LC_ASSIGN(Socket socket, Socket::open(url_));
  auto session = std::make_unique<Session>(std::move(socket), url_.place());
  // Every user may say HELLO, so this finds a cluster whatever the ACL is.
  std::vector<std::string_view> hello{"HELLO", "2"};
  if (!url_.user.empty() || !url_.password.empty()) {
    const std::string_view user = url_.user.empty() ? std::string_view("default") : url_.user;
    hello.insert(hello.end(), {"AUTH", user, url_.password});
  }
  hello.insert(hello.end(), {"SETNAME", "leafcutter"});
  Commands commands;
  commands.add(hello);
  LC_ASSIGN(const std::vector<Reply> greeting, session->exchange(commands));
  LC_TRY(check_mode(greeting.front(), url_.place()));
  if (url_.database != 0) {
    commands.clear();
    commands.add({"SELECT", std::to_string(url_.database)});
    LC_TRY(session->exchange(commands));
  }
  session_ = std::move(session);
  ++sessions_;
  return {};
}

}  // namespace leafcutter::redis
