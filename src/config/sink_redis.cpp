#include "config/redis_url.h"
#include "config/sink_type.h"

namespace leafcutter::config {
namespace {

Result<> read_server(const Node& node, const std::string& place, RedisSinkConfig& own) {
  LC_ASSIGN(const Node* url, require(node, "url", place, "redis://localhost:6379"));
  own.url_location = url->location;
  LC_ASSIGN(own.url, read_text(*url));
  // A secret that was read from a file ends in a line break.
  own.url.erase(own.url.find_last_not_of(" \t\r\n") + 1);
  const Result<RedisUrl> parsed = RedisUrl::parse(own.url);
  if (!parsed) return url->location.refuse(parsed.error().message, parsed.error().hint);
  if (const Node* tls = node.find("tls"); tls != nullptr && !parsed->uses_tls) {
    return tls->location.refuse(R"("tls" does nothing with a redis:// URL)", "use rediss://");
  }
  return read_optional(node, "tls", own.tls, read_tls);
}

Result<> read(const Node& node, const std::string& place, SinkConfig& sink) {
  RedisSinkConfig own;
  LC_TRY(read_server(node, place, own));
  LC_TRY(read_optional(node, "mode", own.mode, read_choice, Words{"set", "invalidate"}));
  if (own.mode == RedisMode::invalidate) sink.role = Role::invalidator;
  if (const Node* ttl = node.find("ttl")) {
    if (own.mode == RedisMode::invalidate) {
      return ttl->location.refuse(R"(mode: invalidate writes nothing that "ttl" could expire)",
                                  "remove it, or use mode: set");
    }
    LC_ASSIGN(own.ttl, read_duration(*ttl, "3650d"));
    if (*own.ttl == Duration{}) {
      return ttl->location.refuse(R"("ttl" must be at least 1ms)",
                                  "leave it out for keys that never expire");
    }
  }
  sink.type = std::move(own);
  return {};
}

std::string_view settle_target(const SinkConfig& /*sink*/, std::string& target) {
  if (target.starts_with("_leafcutter")) return "set a target that does not start with _leafcutter";
  return "";
}

std::string place_of(const SinkConfig& sink, const std::string& target) {
  return RedisUrl::parse(std::get<RedisSinkConfig>(sink.type).url)->place() + '\0' + target;
}

}  // namespace

SinkType redis_type() {
  return {"redis", {"url", "mode", "ttl", "tls"}, false, read, settle_target, place_of};
}

}  // namespace leafcutter::config
