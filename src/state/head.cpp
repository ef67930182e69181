#include "state/head.h"

#include <xxhash.h>

#include "bson/builder.h"

namespace leafcutter::server_state {
namespace {

std::int64_t checksum(bson::Document body) {
  return static_cast<std::int64_t>(entry_hash({}, body.bytes()));
}

bson::Document parsed(std::string_view bytes) {
  return bson::Document::parse(bytes).value_or(bson::Document());
}

}  // namespace

// Names are binary, since one that comes from a file's name need not be UTF-8.
std::string encode_head(const Head& head) {
  bson::Builder fields;
  fields.int64("commits", head.commits).int64("holder_commits", head.holder_commits);
  fields.int64("parking_edits", head.parking_edits).int64("entries", head.entries);
  fields.int64("last_number", head.last_number);
  fields.int64("epoch", static_cast<std::int64_t>(head.epoch));
  fields.binary("holder", head.holder).date("expires", head.expires);
  fields.open_array("requests");
  for (const ResyncRequest& request : head.requests) {
    fields.open("").binary("sink", request.sink).int64("number", request.number);
    if (request.collection) fields.binary("collection", request.collection->text());
    fields.close();
  }
  fields.close().open_array("paused");
  for (const std::string& sink : head.paused) fields.binary("", sink);
  fields.close().open_array("sinks");
  for (const auto& [sink, summary] : head.sinks) {
    fields.open("").binary("sink", sink).int64("digest", static_cast<std::int64_t>(summary.digest));
    fields.int64("rejects", summary.parked.rejects)
        .int64("pending", summary.parked.pending)
        .close();
  }
  const bson::OwnedDocument body = fields.finish();
  bson::Builder sealed;
  sealed.int32("format", format_version).document("body", body.view());
  return std::string(sealed.int64("checksum", checksum(body.view())).finish().view().bytes());
}

std::int64_t format_of(std::string_view bytes) { return parsed(bytes)["format"].as_integer(); }

std::optional<Head> decode_head(std::string_view bytes) {
  const bson::Document sealed = parsed(bytes);
  const bson::Document body = sealed["body"].as_document();
  if (sealed["checksum"].as_integer() != checksum(body)) return std::nullopt;
  Head head{.commits = body["commits"].as_integer(),
            .holder_commits = body["holder_commits"].as_integer(),
            .parking_edits = body["parking_edits"].as_integer(),
            .entries = body["entries"].as_integer(),
            .last_number = body["last_number"].as_integer(),
            .epoch = static_cast<std::uint64_t>(body["epoch"].as_integer()),
            .holder = std::string(body["holder"].as_binary()),
            .expires = WallTime(Duration(body["expires"].as_integer()))};
  for (const bson::Element& each : body["requests"].as_document()) {
    ResyncRequest& request = head.requests.emplace_back();
    request.sink = each.value["sink"].as_binary();
    request.number = each.value["number"].as_integer();
    if (const bson::Value name = each.value["collection"]) {
      request.collection = Namespace::parse(name.as_binary());
    }
  }
  for (const bson::Element& each : body["paused"].as_document()) {
    head.paused.emplace(each.value.as_binary());
  }
  for (const bson::Element& each : body["sinks"].as_document()) {
    head.sinks[std::string(each.value["sink"].as_binary())] = {
        static_cast<std::uint64_t>(each.value["digest"].as_integer()),
        {each.value["rejects"].as_integer(), each.value["pending"].as_integer()}};
  }
  return head;
}

std::uint64_t entry_hash(std::string_view key, std::string_view value) {
  return XXH64(value.begin(), value.size(), XXH64(key.begin(), key.size(), 0));
}

}  // namespace leafcutter::server_state
