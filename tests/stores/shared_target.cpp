#include "stores/shared_target.h"

#include <cstdlib>
#include <random>

#include "bson/from_json.h"
#include "clients/mongo.h"
#include "clients/redis.h"
#include "clients/sqlite.h"
#include "sinks/elasticsearch/cluster.h"

namespace leafcutter {
namespace {

std::string variable(const char* name) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets a variable.
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(fmt::format("{} is not set", name));
  return value;
}

sqlite::Database open(const std::string& path) {
  return must(sqlite::Database::open(path, sqlite::Role::sink, sqlite::Access::write, mebibyte));
}

}  // namespace

SharedTarget::SharedTarget()
    : type(variable("MIRROR_TYPE")),
      url(variable("MIRROR_URL")),
      pipeline(fmt::format("t{}", std::random_device()())),
      name(variable("MIRROR_PREFIX") + pipeline),
      config{.name = "copy", .target = name} {
  if (type == "mongodb") config.type = MongoSinkConfig{url};
  if (type == "sqlite") config.type = SqliteSinkConfig{url};
  if (type == "redis") config.type = RedisSinkConfig{url};
  if (type == "elasticsearch") config.type = SearchSinkConfig{{url}};
}

void SharedTarget::execute(const std::string& sql) const { must(open(url).execute(sql)); }

bson::OwnedDocument SharedTarget::mongo_command(bson::Builder& command) const {
  const auto pool = must(mongo::Pool::open(url, {}));
  const auto reply =
      must(pool->connect().run_on_primary(Namespace::parse(name).database, command.finish()));
  return bson::OwnedDocument(reply.body);
}

std::int64_t SharedTarget::redis_command(std::initializer_list<std::string_view> command) const {
  return must(redis::Connection(must(RedisUrl::parse(url))).call(command)).integer;
}

bson::OwnedDocument SharedTarget::request(std::string_view method, const std::string& path,
                                          const std::string& json) const {
  search::Cluster cluster(std::get<SearchSinkConfig>(config.type));
  if (method == "GET") return must(cluster.call(http::Method::get, path));
  if (method == "DELETE") return must(cluster.call(http::Method::remove, path));
  return must(cluster.call(http::Method::put, path, bson::from_plain_json(json).value().view()));
}

void SharedTarget::drop() const {
  if (type == "sqlite") execute("DROP TABLE " + sqlite::quote_name(name));
  if (type == "redis") redis_command({"FLUSHDB"});
  if (type == "elasticsearch") request("DELETE", '/' + name + "_*");
  if (type == "mongodb") {
    mongo_command(bson::Builder().text("drop", Namespace::parse(name).collection));
  }
}

std::size_t SharedTarget::bookkeeping() const {
  if (type == "sqlite") return must(open(url).integer("SELECT count(*) FROM _leafcutter_epochs"));
  if (type == "redis") return redis_command({"DBSIZE"});
  if (type == "mongodb") {
    return mongo_command(bson::Builder().text("count", "_leafcutter"))["n"].as_integer();
  }
  const bson::OwnedDocument indexes = request("GET", '/' + name + "/_alias");
  std::size_t aliases = 0;
  for (const bson::Element& index : indexes.view()) {
    aliases += std::ranges::distance(index.value["aliases"].as_document());
  }
  return aliases;
}

}  // namespace leafcutter
