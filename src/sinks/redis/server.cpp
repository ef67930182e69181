#include "sinks/redis/server.h"

#include <fmt/format.h>

#include <charconv>

#include "base/bytes.h"
#include "sinks/redis/keys.h"

namespace leafcutter::redis {
namespace {

constexpr std::size_t answer_bytes = 8 * mebibyte;
// About a millisecond, during which the server answers nobody else.
constexpr std::string_view keys_per_step = "2000";

std::string_view field_of(std::string_view info, std::string_view name) {
  const std::size_t line = info.find(fmt::format("\n{}:", name));
  if (line == std::string_view::npos) return {};
  const std::string_view rest = info.substr(line + name.size() + 2);
  return rest.substr(0, rest.find('\r'));
}

}  // namespace

std::uint64_t number_in(std::string_view text) {
  std::uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

Result<ServerFacts> Server::facts() {
  LC_ASSIGN(const Reply info, call_if_allowed({"INFO"}));
  if (info.is_nil()) {
    static const auto process = std::chrono::system_clock::now().time_since_epoch().count();
    return ServerFacts{fmt::format("{}-{}-{}", process, fmt::ptr(this), connection.sessions())};
  }
  return ServerFacts{
      .run_id = std::string(field_of(info.text, "run_id")),
      .evicts_any_key = field_of(info.text, "maxmemory_policy").starts_with("allkeys") &&
                        field_of(info.text, "maxmemory") != "0",
      .evicted_keys = number_in(field_of(info.text, "evicted_keys"))};
}

Result<Reply> Server::call_if_allowed(std::initializer_list<std::string_view> command) {
  const std::string_view name = *command.begin();
  if (!withheld_.contains(name)) {
    Result<Reply> reply = connection.call(command);
    const int code = reply ? 0 : reply.error().code;
    if (code != not_permitted && code != unknown_command) return reply;
    withheld_.emplace(name);
  }
  // A refusal ends the connection, which the caller may go on to use.
  LC_TRY(connection.run({}));
  return Reply();
}

Result<Reply> Server::ask(std::initializer_list<std::string_view> command) {
  Commands commands;
  commands.add(command);
  LC_ASSIGN(std::vector<Reply> replies, connection.proceed(commands));
  return std::move(replies.front());
}

Result<ScanStep> Server::scan(std::string_view target, std::string_view cursor) {
  LC_ASSIGN(Reply reply,
            ask({"SCAN", cursor, "MATCH", pattern_under(target), "COUNT", keys_per_step}));
  return ScanStep{std::move(reply.elements.at(1).elements), std::move(reply.elements.at(0).text)};
}

Result<Values> Server::values(std::span<const std::string> keys) {
  Commands commands;
  for (const std::string& key : keys) commands.add({"STRLEN", key});
  LC_ASSIGN(const std::vector<Reply> sizes, connection.proceed(commands, OtherTypes::give_nil));
  std::size_t count = 0;
  for (std::size_t bytes = 0; count < keys.size() && bytes < answer_bytes; ++count) {
    bytes += static_cast<std::size_t>(sizes[count].integer);
  }
  commands.clear();
  commands.begin(1 + count);
  commands.argument("MGET");
  for (const std::string& key : keys.first(count)) commands.argument(key);
  LC_ASSIGN(std::vector<Reply> replies, connection.proceed(commands));
  Values values(count);
  for (std::size_t at = 0; at < count; ++at) {
    Reply& value = replies.front().elements.at(at);
    if (!value.is_nil() || sizes[at].is_nil()) values[at] = std::move(value.text);
  }
  return values;
}

}  // namespace leafcutter::redis
