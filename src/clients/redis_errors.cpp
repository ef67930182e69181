#include "clients/redis_errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

#include "clients/redis.h"

namespace leafcutter::redis {
namespace {

struct Known {
  std::string_view start;
  Remedy remedy;
  std::string_view meaning;
  std::string_view hint;
  int code = 0;
};

constexpr std::string_view login_hint = "check the user and the password in the URL";
constexpr std::string_view acl_hint = "grant what docs/redis.md lists";

constexpr std::array known{
    Known{"LOADING", Remedy::retry, "is loading its data"},
    Known{"BUSY ", Remedy::retry, "is busy with a script"},
    Known{"TRYAGAIN", Remedy::retry, "is busy"},
    Known{"NOSCRIPT", Remedy::retry, "has forgotten a script"},
    Known{"MASTERDOWN", Remedy::retry, "is a replica without a primary"},
    Known{"NOREPLICAS", Remedy::retry, "has too few replicas to take writes"},
    Known{"UNBLOCKED", Remedy::retry, "has changed its role"},
    Known{"READONLY", Remedy::retry, "is a replica", "unless it is failing over, name the primary"},
    Known{"OOM", Remedy::retry, "is out of memory", "raise maxmemory, or free some memory",
          out_of_memory},
    Known{"MISCONF", Remedy::retry, "cannot write to its disk", "see its log"},
    Known{"ERR max number of clients", Remedy::retry, "has too many clients"},
    Known{"WRONGPASS", Remedy::halt, "refused the login", login_hint},
    Known{"NOAUTH", Remedy::halt, "wants a password", login_hint},
    Known{"DENIED", Remedy::halt, "is in protected mode", "give it a password"},
    Known{"NOPERM", Remedy::halt, "denies this user a command or a key", acl_hint, not_permitted},
    Known{"ERR ACL failure", Remedy::halt, "denies this user a command or a key", acl_hint,
          not_permitted},
    Known{"ERR The user executing the script", Remedy::halt, "denies this user a command or a key",
          acl_hint, not_permitted},
    Known{"WRONGTYPE", Remedy::halt, "holds another type of value under a key of ours", "",
          wrong_type},
    Known{"ERR unknown command", Remedy::halt, "lacks a command", "use Redis 6 or later",
          unknown_command},
    Known{"ERR DB index", Remedy::halt, "has no database of that number", "check the URL"},
    Known{"ERR Protocol error: invalid bulk length", Remedy::reject, "refuses a value of that size",
          "raise proto-max-bulk-len"},
};

/// The failure of a command inside EXEC, or inside a script before Redis 7, comes wrapped.
std::string_view unwrapped(std::string_view reply) {
  for (const auto& [start, lead] :
       {std::pair<std::string_view, std::string_view>{"EXECABORT", "because of: "},
        {"ERR Error running script", " -"}}) {
    const std::size_t at = reply.find(lead);
    if (reply.starts_with(start) && at != std::string_view::npos) {
      return reply.substr(at + lead.size());
    }
  }
  return reply;
}

std::string_view leading(std::string_view text, std::string_view letters) {
  return text.substr(0, std::min<std::size_t>(text.find_first_not_of(letters), 24));
}

std::string named_command(std::string_view reply) {
  constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz|ABCDEFGHIJKLMNOPQRSTUVWXYZ";
  const std::size_t quote = reply.find_first_of("'`");
  if (quote == std::string_view::npos) return "";
  const std::string_view before = reply.substr(0, quote);
  if (!before.ends_with(" to run the ") && before != "ERR unknown command ") return "";
  return fmt::format(": {}", leading(reply.substr(quote + 1), letters));
}

}  // namespace

Error classify(std::string_view reply, std::string_view place) {
  reply = unwrapped(reply);
  const std::string_view code = leading(reply, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  if (code == "MOVED" || code == "ASK" || code == "CROSSSLOT" || code == "CLUSTERDOWN") {
    return cluster_refusal(place);
  }
  const auto* const found =
      std::ranges::find_if(known, [&](const Known& one) { return reply.starts_with(one.start); });
  if (found == known.end()) {
    return {Remedy::halt, fmt::format("Redis at {} refused a command ({})", place, code),
            "see its log and INFO errorstats"};
  }
  return {.remedy = found->remedy,
          .message = fmt::format("Redis at {} {} ({}{})", place, found->meaning, code,
                                 named_command(reply)),
          .hint = std::string(found->hint),
          .code = found->code};
}

Error cluster_refusal(std::string_view place) {
  return {Remedy::halt,
          fmt::format("{} is a node of a Redis Cluster, which is not supported", place),
          "use a Redis with one primary"};
}

}  // namespace leafcutter::redis
