#include "sinks/mongodb/reader.h"

#include "bson/diff.h"
#include "bson/match_ids.h"
#include "clients/mongo_errors.h"
#include "sinks/mongodb/stored_form.h"

namespace leafcutter::mongo_sink {
namespace {

// So that a page of keys fits into one query of the source.
constexpr std::size_t most_key_bytes = 2 * mebibyte;

mongo::Queries queries_on(mongo::Connection& connection, mongo::ServerId server,
                          const Route& route) {
  const Namespace name = Namespace::parse(route.target);
  return {.collection = name.collection,
          .send =
              [&connection, server, name](bson::Builder& command) {
                return mongo::halting_on_reject(
                    connection.run(server, name.database, command.finish()));
              },
          .close_cursor =
              [&connection, server, name](std::int64_t cursor) {
                mongo::close_cursor(connection, server, name, cursor);
              }};
}

}  // namespace

bool MongoReader::is_marked(bson::Document stored) const {
  return destination_.deletes_softly() && stored[deleted_at_field];
}

Result<KeyPage> MongoReader::keys(const Route& route, const std::string& from, std::size_t limit,
                                  Listing listing) {
  mongo::Connection connection = destination_.pool->connect();
  LC_ASSIGN(const mongo::ServerId primary, connection.select_primary());
  mongo::Queries queries = queries_on(connection, primary, route);
  bson::Builder fields;
  if (destination_.deletes_softly()) fields.int32(deleted_at_field, 1);
  const bson::OwnedDocument projection = fields.int32("_id", 1).finish();
  queries.projection = projection.view();
  KeyRange range;
  if (const auto last = bson::Document::parse(from)) range.skip_through((*last)["_id"]);
  LC_ASSIGN(const Documents found, queries.scan(range, limit));

  KeyPage page;
  std::size_t taken = 0;
  for (std::size_t bytes = 0; taken < found.documents.size() && bytes < most_key_bytes; ++taken) {
    const bson::Document stored = found.documents[taken];
    if (listing == Listing::with_marked || !is_marked(stored)) page.ids.emplace_back(stored["_id"]);
    bytes += stored.bytes().size();
  }
  if (!found.complete || taken < found.documents.size())
    page.next = found.documents[taken - 1].bytes();
  return page;
}

Result<StoredDocuments> MongoReader::fetch(const Route& route, std::span<const bson::Value> ids) {
  mongo::Connection connection = destination_.pool->connect();
  LC_ASSIGN(const mongo::ServerId primary, connection.select_primary());
  while (true) {
    LC_ASSIGN(const Documents found, queries_on(connection, primary, route).find_by_ids(ids));
    if (!found.complete) {
      ids = ids.first(std::max<std::size_t>(1, found.documents.size() / 2));
      continue;
    }
    StoredDocuments fetched{.owner = std::make_shared<const Buffers>(found.buffers)};
    for (const std::optional<bson::Document>& stored : bson::match_ids(ids, found.documents)) {
      fetched.documents.push_back(stored && !is_marked(*stored) ? std::optional(stored->bytes())
                                                                : std::nullopt);
    }
    return fetched;
  }
}

void MongoReader::render(bson::Document document, std::string& out) const {
  if (destination_.deletes_softly()) {
    out += soft_form(document, std::nullopt).view().bytes();
  } else {
    out += document.bytes();
  }
}

std::vector<std::string> MongoReader::differing_paths(std::string_view expected,
                                                      std::string_view stored) const {
  return bson::differing_paths(bson::Document(expected), bson::Document(stored));
}

}  // namespace leafcutter::mongo_sink
