#include <algorithm>

#include "config/spelling.h"
#include "import/connectors.h"

namespace leafcutter::importing {
namespace {

std::string of_producer(std::string_view name) { return "producer.override." + std::string(name); }

/// Whether a transform is known to hide neither messages nor fields.
bool holds_nothing_back(std::string_view type) {
  constexpr std::string_view package = "org.apache.kafka.connect.transforms.";
  if (!type.starts_with(package)) return false;
  type.remove_prefix(package.size());
  const Words harmless{"InsertField",       "InsertHeader", "HoistField",        "Flatten",
                       "SetSchemaMetadata", "ValueToKey",   "TimestampConverter"};
  return type == "ExtractField$Key" ||
         std::ranges::contains(harmless, type.substr(0, type.find('$')));
}

void translate_sasl(Settings& settings, Draft& draft) {
  const std::string_view mechanism = settings.choice(
      of_producer("sasl.mechanism"),
      {"", "PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512", "GSSAPI", "OAUTHBEARER", "AWS_MSK_IAM"});
  if (mechanism.empty() || mechanism == "PLAIN" || mechanism.starts_with("SCRAM")) {
    settings.take(of_producer("sasl.jaas.config"));
    draft.properties.emplace_back("sasl.mechanism",
                                  mechanism.empty() ? "${KAFKA_SASL_MECHANISM}" : mechanism);
    draft.properties.emplace_back("sasl.username", "${KAFKA_USERNAME}");
    draft.properties.emplace_back("sasl.password", "${KAFKA_PASSWORD}");
  } else {
    settings.remark(Fate::differs, of_producer("sasl.mechanism"),
                    "set it up under properties, by librdkafka's names");
  }
}

void translate_tls(Settings& settings, Draft& draft) {
  const auto replace = [&](std::string_view theirs, const Entries& ours) {
    const std::vector<std::string> keys = settings.take(of_producer(theirs));
    for (const std::string& key : keys) {
      settings.remark(Fate::differs, key, "give PEM files and their password in the variables");
    }
    if (!keys.empty()) std::ranges::copy(ours, std::back_inserter(draft.properties));
  };
  replace("ssl.truststore.*", {{"ssl.ca.location", "${KAFKA_CA_FILE}"}});
  replace("ssl.keystore.*", {{"ssl.certificate.location", "${KAFKA_CERT_FILE}"},
                             {"ssl.key.location", "${KAFKA_KEY_FILE}"}});
  replace("ssl.key.password", {{"ssl.key.password", "${KAFKA_KEY_PASSWORD}"}});
  const std::string name_check = "ssl.endpoint.identification.algorithm";
  if (const auto algorithm = settings.given(of_producer(name_check)); algorithm == "") {
    draft.properties.emplace_back(name_check, "none");
  }
}

void translate_producer(Settings& settings, Draft& draft) {
  settings.take(of_producer("bootstrap.servers"));
  std::string protocol = ascii_lower(settings.choice(
      of_producer("security.protocol"), {"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}));
  if (protocol.empty() && settings.has(of_producer("sasl.jaas.config"))) {
    protocol = "sasl_ssl";
    settings.remark(Fate::differs, of_producer("security.protocol"),
                    "it was the worker's, and is taken to be SASL_SSL");
  }
  draft.properties.emplace_back("security.protocol", protocol);
  if (protocol.starts_with("sasl")) translate_sasl(settings, draft);
  if (protocol.ends_with("ssl")) translate_tls(settings, draft);

  draft.properties.emplace_back("compression.type",
                                settings.choice(of_producer("compression.type"),
                                                {"", "none", "gzip", "snappy", "lz4", "zstd"}));
  if (const auto bytes = settings.number(of_producer("max.request.size"))) {
    constexpr std::int64_t least = 1000;
    constexpr std::int64_t most = 1'000'000'000;
    draft.properties.emplace_back("message.max.bytes",
                                  std::to_string(std::clamp(*bytes, least, most)));
  }
  if (const std::string id = settings.text(of_producer("client.id")); !id.empty()) {
    draft.properties.emplace_back("client.id", yaml_text(id));
  }
  settings.dismiss({"producer.override.interceptor.classes"}, Fate::untranslated,
                   "their code may have hidden or encrypted data");
  settings.dismiss({"producer.override.partitioner.class"}, Fate::other_bytes,
                   "a key's partition is that of Java's default");
  if (settings.flag(of_producer("partitioner.ignore.keys"), false)) {
    settings.remark(Fate::differs, of_producer("partitioner.ignore.keys"),
                    "keys choose partitions");
  }
  settings.dismiss({"producer.override.ssl.*", "producer.override.sasl.*"}, Fate::differs,
                   "set it up under properties, by librdkafka's names");
  settings.dismiss({"producer.*", "admin.*", "consumer.*"}, Fate::dropped,
                   "each batch is a transaction; tune it with batch and properties");
}

void translate_new_topics(Settings& settings, Draft& draft) {
  const std::string start = "topic.creation.default.";
  for (const auto& [theirs, ours] :
       Entries{{"partitions", "partitions"}, {"replication.factor", "replicas"}}) {
    // -1 asks for the brokers' default.
    const std::int64_t count = settings.number(start + theirs).value_or(-1);
    if (count > 0) draft.new_topics.emplace_back(ours, std::to_string(count));
  }
  // Named one by one, since the value of an unknown key could be a secret.
  for (const char* name :
       {"cleanup.policy", "compression.type", "delete.retention.ms", "max.compaction.lag.ms",
        "max.message.bytes", "message.timestamp.type", "min.cleanable.dirty.ratio",
        "min.compaction.lag.ms", "min.insync.replicas", "retention.bytes", "retention.ms",
        "segment.bytes", "segment.ms", "unclean.leader.election.enable"}) {
    const std::string value = settings.text(start + name);
    if (!value.empty()) draft.new_topic_config.emplace_back(name, yaml_text(value));
  }
  settings.take("topic.creation.enable");
  settings.dismiss({"topic.creation.*"}, Fate::dropped, "a sink has one setting for new topics");
}

void translate_errors(Settings& settings, Draft& draft) {
  // The MongoDB connector's own, which comes last, outranks the other.
  for (const char* key : {"errors.tolerance", "mongo.errors.tolerance"}) {
    const std::string_view tolerance = settings.choice(key, {"", "none", "all", "data"});
    if (!tolerance.empty()) draft.on_reject = tolerance == "none" ? "stop" : "park";
  }
  settings.dismiss({"errors.*", "mongo.errors.*"}, Fate::dropped,
                   "what may pass is retried for ever, and \"rejects list\" shows the rest");
}

}  // namespace

std::vector<std::string> translate_transforms(Settings& settings) {
  std::vector<std::string> extracted;
  for (const std::string& alias : settings.list("transforms")) {
    const std::string start = "transforms." + alias + '.';
    const std::string type = settings.text(start + "type");
    const bool is_known = holds_nothing_back(type);
    if (type.empty()) {
      settings.refuse(start + "type", "is missing");
    } else if (is_known && type.ends_with("ExtractField$Key") &&
               !settings.has(start + "predicate")) {
      extracted.push_back(settings.text(start + "field"));
    } else if (is_known) {
      settings.remark(Fate::other_bytes, start + "type", "this transform has no equivalent");
    } else {
      settings.remark(Fate::untranslated, start + "type",
                      "this transform may hide or reroute data; use rules and a target");
    }
    settings.take(start + '*');
  }
  settings.dismiss({"transforms.*", "predicates*"}, Fate::dropped, "no transform here uses it");
  return extracted;
}

void remark_on_converter(Settings& settings, const std::string& key, std::string_view converter,
                         std::string_view ours) {
  const bool is_known =
      std::ranges::any_of(Words{"org.apache.kafka.", "io.confluent.connect.", "io.apicurio."},
                          [&](std::string_view package) { return converter.starts_with(package); });
  // A schema registry's rules can encrypt fields.
  if (is_known && settings.take(key + ".rule.*").empty()) {
    settings.remark(Fate::other_bytes, key, "messages are written as by " + std::string(ours));
  } else {
    settings.remark(Fate::untranslated, key, "it may have hidden or encrypted data");
  }
}

void translate_runtime(Settings& settings, Draft& draft) {
  translate_errors(settings, draft);
  translate_producer(settings, draft);
  translate_new_topics(settings, draft);
  settings.dismiss({"tasks.max*"}, Fate::dropped, "one process reads the stream");
  settings.dismiss({"exactly.once.support", "transaction.boundary*", "offsets.storage.topic"},
                   Fate::dropped, "the checkpoint is committed with the messages");
  settings.dismiss({"key.converter.*", "value.converter.*", "header.converter*",
                    "config.action.reload", "connector.plugin.version"},
                   Fate::dropped, "not needed");
}

}  // namespace leafcutter::importing
