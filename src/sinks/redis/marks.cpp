#include "sinks/redis/marks.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

#include "base/text.h"
#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/redis/keys.h"

namespace leafcutter::redis {
namespace {

std::string receipt(const Server& server, std::string_view target, const Mark& mark) {
  const std::string subject = fmt::format("{}\n{}\n{}\n{}\n{}", server.database(), target,
                                          mark.pipeline, mark.deployment, mark.collection);
  return fmt::format("return 'leafcutter receipt {} {} {}'", format_version, hex(subject),
                     bson::key_type_name(mark.key_type));
}

std::string name_of_script(std::string_view script) {
  std::array<char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(script.data()), script.size(),
       reinterpret_cast<unsigned char*>(digest.data()));
  return hex({digest.data(), digest.size()});
}

}  // namespace

std::string Mark::json() const {
  bson::Builder fields;
  fields.int64("format", format_version)
      .text("pipeline", pipeline)
      .text("deployment", deployment)
      .text("collection", collection)
      .text("sink", sink)
      .document("roster", roster.stored().view())
      .text("key_type", bson::key_type_name(key_type));
  return bson::to_plain_json(fields.finish().view().as_value());
}

std::string guard_of(std::string_view target) {
  return fmt::format("_leafcutter:guard:{}", target.substr(0, target.find(':')));
}

Result<> check_format(std::uint64_t format, const Server& server) {
  if (format <= format_version) return {};
  return halt(
      fmt::format("our keys in Redis at {} have format {}, and this Leafcutter knows only {}",
                  server.place(), format, format_version),
      "run the newer version that wrote them");
}

Result<std::optional<Mark>> parse_mark(const Reply& stored, const Server& server) {
  if (stored.is_nil()) return std::nullopt;
  const auto fields = bson::from_plain_json(stored.text).value_or(bson::OwnedDocument());
  LC_TRY(check_format(static_cast<std::uint64_t>(fields["format"].as_integer()), server));
  return Mark{.pipeline = std::string(fields["pipeline"].as_string()),
              .deployment = std::string(fields["deployment"].as_string()),
              .collection = std::string(fields["collection"].as_string()),
              .sink = std::string(fields["sink"].as_string()),
              .roster = Roster::read(fields["roster"]),
              .key_type = bson::key_type_named(fields["key_type"].as_string())};
}

Result<std::optional<Mark>> load_mark(Server& server, std::string_view target) {
  LC_ASSIGN(const Reply stored, server.ask({"HGET", marks_key, target}));
  return parse_mark(stored, server);
}

Result<std::vector<Mark>> load_marks(Server& server) {
  LC_ASSIGN(const Reply all, server.connection.call({"HVALS", marks_key}));
  std::vector<Mark> marks;
  for (const Reply& stored : all.elements) {
    LC_ASSIGN(std::optional<Mark> mark, parse_mark(stored, server));
    marks.push_back(*std::move(mark));
  }
  return marks;
}

Failure nested(const Server& server, std::string_view target, std::string_view other) {
  return halt(fmt::format(R"(the targets "{}" and "{}" in Redis at {} would share keys)", target,
                          other, server.place()),
              fmt::format("choose another `target`, or leave one collection out; if \"{}\" is no "
                          "longer used, remove its keys and its field in the hash {}",
                          other, marks_key));
}

Result<> check_nesting(Server& server, std::string_view target) {
  for (std::size_t colon = target.find(':'); colon != std::string_view::npos;
       colon = target.find(':', colon + 1)) {
    LC_ASSIGN(const std::optional<Mark> outer, load_mark(server, target.substr(0, colon)));
    if (outer) return nested(server, target, target.substr(0, colon));
  }
  std::string cursor = "0";
  do {
    LC_ASSIGN(const Reply step, server.ask({"HSCAN", marks_key, cursor, "MATCH",
                                            pattern_under(target), "COUNT", "2000"}));
    const std::vector<Reply>& inner = step.elements.at(1).elements;
    if (!inner.empty()) return nested(server, target, inner.front().text);
    cursor = step.elements.at(0).text;
  } while (cursor != "0");
  return {};
}

Result<> leave_receipt(Server& server, std::string_view target, const Mark& mark) {
  return server.call_if_allowed({"SCRIPT", "LOAD", receipt(server, target, mark)})
      .transform([](const Reply&) {});
}

Result<std::optional<bson::KeyType>> find_receipt(Server& server, std::string_view target,
                                                  Mark mark) {
  using enum bson::KeyType;
  std::optional<bson::KeyType> found;
  for (const bson::KeyType type : {none, object_id, string, integer, uuid}) {
    mark.key_type = type;
    const std::string name = name_of_script(receipt(server, target, mark));
    LC_ASSIGN(const Reply known, server.call_if_allowed({"SCRIPT", "EXISTS", name}));
    if (known.is_nil() || known.elements.at(0).integer == 0) continue;
    // The target was emptied and has had another type since, but which came last is not known.
    if (found.value_or(none) != none) return none;
    found = type;
  }
  return found;
}

}  // namespace leafcutter::redis
