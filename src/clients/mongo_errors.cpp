#include "clients/mongo_errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace leafcutter::mongo {
namespace {

constexpr int unauthorized = 13;

// Elections, shutdowns, timeouts, lost cursors, aborted transactions, stale routing, full disks.
constexpr std::array passing_codes{
    6,   7,   24,  43,  46,  50,   63,   64,    70,    74,    79,    89,    90,    91,    94,
    100, 112, 117, 133, 134, 136,  146,  150,   175,   189,   202,   211,   216,   225,   234,
    237, 239, 246, 249, 251, 262,  267,  272,   276,   279,   285,   317,   333,   338,   358,
    365, 371, 384, 402, 462, 8000, 9001, 10107, 11600, 11601, 11602, 13388, 13435, 13436, 14031};

struct Known {
  int code;
  Remedy remedy;
  const char* meaning;
  const char* hint = "";
  Cause cause = Cause::other;
};

constexpr std::array known_codes{
    Known{unauthorized, Remedy::halt, "not authorized"},
    Known{code::validation_failed, Remedy::reject, "the target's validator refuses it"},
    Known{286, Remedy::halt, "the oplog no longer reaches back to the stream's position", "",
          Cause::history_lost},
    Known{361, Remedy::halt, "the collection was dropped or replaced", "",
          Cause::collection_replaced},
    Known{code::object_too_large, Remedy::reject, "larger than MongoDB's limit of 16 MiB"},
    Known{code::duplicate_key, Remedy::reject,
          "a unique index has another document with its value"},
};

bool has_passing_label(bson::Document reply) {
  return std::ranges::any_of(reply["errorLabels"].as_document(), [](const bson::Element& label) {
    const std::string_view name = label.value.as_string();
    return name == "TransientTransactionError" || name == "ResumableChangeStreamError" ||
           name == "RetryableWriteError" || name == "RetryableError";
  });
}

std::string describe(bson::Document reply) {
  const std::string_view name = reply["codeName"].as_string();
  return fmt::format("MongoDB error {}{}{}", reply["code"].as_integer(), name.empty() ? "" : " ",
                     name);
}

std::string_view action_needed(const bson::Element& verb, bson::Document command) {
  if (command["pipeline"]["0"]["$changeStream"] || verb.name == "getMore")
    return "find and changeStream";
  if (verb.name == "aggregate" || verb.name == "count") return "find";
  if (verb.name == "create") return "insert or createCollection";
  if (verb.name == "createIndexes") return "createIndex";
  if (verb.name == "drop") return "dropCollection";
  if (verb.name == "update") return "update and insert";
  return verb.name == "delete" ? "remove" : verb.name;
}

}  // namespace

Error server_error(bson::Document reply) {
  const auto code = static_cast<int>(reply["code"].as_integer());
  if (const auto known = std::ranges::find(known_codes, code, &Known::code);
      known != known_codes.end()) {
    return {known->remedy, fmt::format("{} ({})", known->meaning, describe(reply)), known->hint,
            known->cause, code};
  }
  const bool passes = std::ranges::contains(passing_codes, code) || has_passing_label(reply);
  return {
      .remedy = passes ? Remedy::retry : Remedy::reject, .message = describe(reply), .code = code};
}

Error write_concern_error(bson::Document error) {
  return {Remedy::retry, "the write is not confirmed as durable: " + describe(error),
          "check that a majority of the members is up"};
}

Error login_error(std::string_view driver_message) {
  // The driver also files a connection that breaks or a server that stops during the login under
  // this.
  constexpr std::array refusals{"uthentication failed", "bad auth", "not find user", "mechanism",
                                "certificate",          "subject",  "username",      "password"};
  if (std::ranges::none_of(refusals,
                           [&](const char* words) { return driver_message.contains(words); })) {
    return {Remedy::retry, "the login did not complete: " + std::string(driver_message)};
  }
  return {Remedy::halt, "the server refused the login",
          "check the user name, the password or certificate, and authSource in the URI"};
}

Error network_error(std::string_view driver_message) {
  const auto says = [&](std::string_view words) { return driver_message.contains(words); };
  if (says("certificate")) {
    return {
        Remedy::halt, std::string(driver_message),
        "name the issuer's certificate with tlsCAFile in the URI, and connect by a host name that "
        "the server's certificate bears"};
  }
  if (says("wire version")) {
    return {Remedy::halt, std::string(driver_message), "Leafcutter needs MongoDB 6.0 or later"};
  }
  return {.remedy = Remedy::retry,
          .message = std::string(driver_message),
          .code = says("socket error or timeout") ? code::socket_timeout : 0};
}

Error naming_command(Error error, const std::string& database, bson::Document command) {
  if (error.code <= 0) return error;
  const bson::Element verb = *command.begin();
  const std::string_view collection = verb.value.as_string();
  const std::string place =
      collection.empty() ? "database " + database : fmt::format("{}.{}", database, collection);
  error.message = fmt::format("{} on {}: {}", verb.name, place, error.message);
  if (error.code == unauthorized) {
    const bool is_cluster_wide = database == "admin";
    error.hint = fmt::format(
        "log in as a user with the privilege {} on {}; docs/deployment.md lists all that are "
        "needed",
        action_needed(verb, command), is_cluster_wide ? "all databases" : place);
  }
  return error;
}

}  // namespace leafcutter::mongo
