#include "worker/part_state.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

namespace leafcutter::worker {
namespace {

using nlohmann::json;

constexpr int format_version = 1;

std::string encode(const PartState& state) {
  const CollectionState& work = state.work;
  json note{{"format", format_version}, {"offset", state.offset},
            {"epoch", state.epoch},     {"began", state.began},
            {"topic", work.uuid},       {"as_of", state.as_of.time_since_epoch().count()},
            {"rules", work.rules},      {"request", state.request},
            {"sink", state.sink}};
  if (!work.is_whole()) note["reason"] = work.reason;
  if (work.to_begin) note["begin"] = true;
  if (work.to_sweep) note["sweep"] = true;
  if (work.to_redact) note["redact"] = true;
  if (work.history != RulesHistory()) {
    note["renames"] = work.history.renames;
    note["hashed"] = work.history.hashed;
    note["newly_hashed"] = work.history.newly_hashed;
  }
  return note.dump(-1, ' ', true, json::error_handler_t::replace);
}

PartState decode(const json& note) {
  PartState state{.sink = note.at("sink"),
                  .offset = note.at("offset"),
                  .epoch = note.at("epoch"),
                  .began = note.at("began"),
                  .as_of = WallTime(Duration(note.at("as_of").get<std::int64_t>())),
                  .request = note.at("request"),
                  .work = {.uuid = note.at("topic"),
                           .rules = note.at("rules"),
                           .reason = note.value("reason", ""),
                           .to_begin = note.contains("begin"),
                           .to_redact = note.contains("redact")}};
  if (note.contains("sweep")) state.work.to_sweep.emplace();
  if (note.contains("renames")) {
    note.at("renames").get_to(state.work.history.renames);
    note.at("hashed").get_to(state.work.history.hashed);
    note.at("newly_hashed").get_to(state.work.history.newly_hashed);
  }
  return state;
}

Result<std::optional<PartState>> read_note(const std::string& text) {
  try {
    const json note = json::parse(text);
    if (note.at("format").get<int>() <= format_version) return decode(note);
    return halt("the committed offsets come from a newer Leafcutter", "upgrade this one");
  } catch (const json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

std::string key_of(const Part& part) { return fmt::format("{}/{}", part.topic, part.number); }

Part part_named(std::string_view key) {
  const std::size_t slash = std::min(key.find('/'), key.size() - 1);
  Part part{std::string(key.substr(0, slash))};
  std::from_chars(std::to_address(key.begin()) + slash + 1, std::to_address(key.end()),
                  part.number);
  return part;
}

Record to_record(const Part& part, const PartState& state) { return {key_of(part), encode(state)}; }

Bookmarks to_bookmarks(std::span<const Record> records) {
  Bookmarks bookmarks;
  for (const Record& record : records) {
    bookmarks[part_named(record.key)] = {json::parse(record.value).at("offset"), record.value};
  }
  return bookmarks;
}

Result<PartStates> states_of(const Bookmarks& bookmarks) {
  PartStates states;
  for (const auto& [part, bookmark] : bookmarks) {
    LC_ASSIGN(auto state, read_note(bookmark.note));
    if (state && state->offset == bookmark.offset) states[part] = *std::move(state);
  }
  return states;
}

Result<PartStates> states_of(std::span<const Record> records) {
  PartStates states;
  for (const Record& record : records) {
    LC_ASSIGN(auto state, read_note(record.value));
    if (state) states[part_named(record.key)] = *std::move(state);
  }
  return states;
}

bool are_caught_up(const PartStates& states, const Offsets& ends) {
  return std::ranges::all_of(ends, [&](const auto& end) {
    const auto state = states.find(end.first);
    return state != states.end() && state->second.offset >= end.second &&
           state->second.work.is_whole();
  });
}

std::vector<Part> parts_of(const Offsets& offsets) {
  std::vector<Part> parts;
  parts.reserve(offsets.size());
  for (const auto& [part, offset] : offsets) parts.push_back(part);
  return parts;
}

}  // namespace leafcutter::worker
