#include "sinks/elasticsearch/mark.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "bson/builder.h"
#include "bson/from_json.h"
#include "bson/json.h"
#include "sinks/stored_source.h"

namespace leafcutter::search {
namespace {

constexpr std::int32_t format_version = 1;

std::string digest(std::string_view text) {
  return fmt::format("{:016x}", XXH3_64bits(text.data(), text.size()));
}

}  // namespace

Result<Mark> Mark::read(std::string_view json, std::string_view index) {
  const bson::OwnedDocument stored = bson::from_plain_json(json).value_or(bson::OwnedDocument());
  if (stored.empty()) return Mark();
  if (stored["format"].as_integer() > format_version) {
    return halt(fmt::format("{} was written by a newer Leafcutter", index), "upgrade this one");
  }
  const auto text = [&](std::string_view name) { return std::string(stored[name].as_string()); };
  const auto number = [&](std::string_view name) {
    return static_cast<std::uint64_t>(stored[name].as_integer());
  };
  return Mark{.pipeline = text("pipeline"),
              .deployment = text("deployment"),
              .target = text("target"),
              .source = read_source(stored.view()),
              .roster = Roster::read(stored["roster"]),
              .generation = number("generation"),
              .keys = KeyForm::named(text("key_type")),
              .version_offset = number("version_offset"),
              .layout = text("layout"),
              .contents = text("contents"),
              .is_adopted = number("adopted") != 0,
              .has_successor = number("has_successor") != 0,
              .refused = number("refused")};
}

std::string Mark::contents_of(const Route& route) {
  return uuid_text(route.source_uuid) + '/' + route.fingerprint;
}

std::string Mark::json() const {
  bson::Builder out;
  out.int32("format", format_version).text("pipeline", pipeline);
  out.text("deployment", deployment).text("target", target);
  write_source(source, out);
  out.document("roster", roster.stored().view());
  out.int64("generation", static_cast<std::int64_t>(generation)).text("key_type", keys.name());
  out.int64("version_offset", static_cast<std::int64_t>(version_offset)).text("layout", layout);
  out.boolean("adopted", is_adopted).boolean("has_successor", has_successor);
  out.text("contents", contents).int64("refused", static_cast<std::int64_t>(refused));
  return bson::to_plain_json(out.finish().view().as_value());
}

std::string Mark::write_alias(const Holding& holding) const {
  constexpr std::size_t longest_holder = 16;
  const auto& [holder, epoch] = holding;
  return fmt::format("{}{}_{}{}{}", alias_prefix(target), epoch, generation,
                     holder.empty() ? "" : "_",
                     holder.size() > longest_holder ? digest(holder) : holder);
}

std::string Mark::alias_after(std::string_view previous) const {
  return fmt::format("{}{}{}", target, mark_infix, digest(json().append(previous)));
}

bson::OwnedDocument alias_holding(std::string_view json) {
  return bson::Builder().open("filter").open("match_none").text("_name", json).finish();
}

std::string_view text_in_alias(bson::Value definition) {
  return definition["filter"]["match_none"]["_name"].as_string();
}

}  // namespace leafcutter::search
