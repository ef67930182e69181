#include "clients/kafka_errors.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>

namespace leafcutter::kafka {
namespace {

constexpr std::string_view acl_hint = "grant what docs/kafka.md lists";
constexpr std::string_view login_hint = "check sasl.username, sasl.password and sasl.mechanism";
constexpr std::string_view protocol_hint = "check security.protocol in properties";
constexpr std::string_view version_hint = "use Kafka 2.8 or later";

struct Lasting {
  rd_kafka_resp_err_t code;
  std::string_view meaning;
  std::string_view hint;
};

/// Any other error may pass: nearly all of Kafka's are about a leader or a coordinator that moves.
constexpr std::array lasting{
    Lasting{RD_KAFKA_RESP_ERR__AUTHENTICATION, "the login was refused", login_hint},
    Lasting{RD_KAFKA_RESP_ERR_SASL_AUTHENTICATION_FAILED, "the login was refused", login_hint},
    Lasting{RD_KAFKA_RESP_ERR_UNSUPPORTED_SASL_MECHANISM, "the login was refused", login_hint},
    Lasting{RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED, "this user is denied the topic",
            acl_hint},
    Lasting{RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED, "this user is denied the group",
            acl_hint},
    Lasting{RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED, "this user is denied that", acl_hint},
    Lasting{RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
            "this user is denied the transactional id", acl_hint},
    Lasting{RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION, "the name is illegal, or collides with another",
            "Kafka takes . and _ for the same, so set another target"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_PARTITIONS, "the number of partitions is refused",
            "check new_topics.partitions"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR, "there are too few brokers",
            "check new_topics.replicas"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_CONFIG, "a setting of the topic is refused",
            "check new_topics.config"},
    Lasting{RD_KAFKA_RESP_ERR_POLICY_VIOLATION, "the cluster's policy forbids it",
            "set new_topics as it demands, or create the topic yourself"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT, "the transaction timeout is refused",
            "set transaction.timeout.ms below the brokers' transaction.max.timeout.ms"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT, "the session timeout is refused",
            "set session.timeout.ms within the brokers' bounds"},
    Lasting{RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL, "another program uses the group",
            "choose another group"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_GROUP_ID, "the group's name is refused",
            "choose another group"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_RECORD, "the brokers refuse a record", "see their log"},
    Lasting{RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP, "the brokers refuse a record's time",
            "check this machine's clock"},
    Lasting{RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE, "the compression is refused",
            "set another compression.type"},
    Lasting{RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION, "the brokers are too old", version_hint},
    Lasting{RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE, "the brokers are too old", version_hint},
    Lasting{RD_KAFKA_RESP_ERR__INVALID_ARG, "the client library refuses the request", ""},
};

struct Symptom {
  std::string_view text;
  Remedy remedy;
  std::string_view meaning;
  std::string_view hint;
};

constexpr std::array symptoms{
    Symptom{"Authentication failed", Remedy::halt, "the login was refused", login_hint},
    Symptom{"Unsupported SASL mechanism", Remedy::halt, "the SASL mechanism was refused",
            login_hint},
    Symptom{"not valid in current SASL state", Remedy::halt, "the broker wants no SASL login",
            protocol_hint},
    Symptom{"certificate verify failed", Remedy::halt,
            "the broker's certificate is not trusted, or is for another name",
            "set ssl.ca.location in properties, and name the broker as its certificate does"},
    Symptom{"certificate required", Remedy::halt, "the broker wants a client certificate",
            "set ssl.certificate.location and ssl.key.location in properties"},
    Symptom{"alert bad certificate", Remedy::halt, "the broker refused the client certificate",
            "check ssl.certificate.location and ssl.key.location in properties"},
    Symptom{"SASL authentication error", Remedy::retry, "the login did not finish", login_hint},
    Symptom{"require SASL", Remedy::retry, "the broker hung up, and may want a login",
            protocol_hint},
    Symptom{"security.protocol", Remedy::retry, "the broker hung up, and may want TLS",
            protocol_hint},
    Symptom{"Invalid response size", Remedy::retry, "the answer is not plain Kafka", protocol_hint},
    Symptom{"SSL", Remedy::retry, "the TLS connection failed", protocol_hint},
    Symptom{"Failed to resolve", Remedy::retry, "a broker's name does not resolve",
            "check brokers, and their advertised.listeners"},
    Symptom{"Connection refused", Remedy::retry, "a broker refused the connection", ""},
    Symptom{"Disconnected", Remedy::retry, "a broker hung up", ""},
};

}  // namespace

Error classify(rd_kafka_resp_err_t code) {
  std::string_view name = rd_kafka_err2name(code);
  if (name.starts_with('_')) name.remove_prefix(1);
  const auto* const found = std::ranges::find(lasting, code, &Lasting::code);
  if (found != lasting.end()) {
    return {.message = fmt::format("{} ({})", found->meaning, name),
            .hint = std::string(found->hint),
            .code = code};
  }
  return {.remedy = Remedy::retry,
          .message = is_silence(code) ? "no answer came in time"
                                      : fmt::format("{} ({})", rd_kafka_err2str(code), name),
          .code = code};
}

bool is_silence(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__TIMED_OUT || code == RD_KAFKA_RESP_ERR__TIMED_OUT_QUEUE ||
         code == RD_KAFKA_RESP_ERR__MSG_TIMED_OUT || code == RD_KAFKA_RESP_ERR__TRANSPORT ||
         code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__RESOLVE ||
         code == RD_KAFKA_RESP_ERR__SSL;
}

std::optional<Error> trouble_in(std::string_view line) {
  for (const Symptom& symptom : symptoms) {
    if (!line.contains(symptom.text)) continue;
    return Error{symptom.remedy, std::string(symptom.meaning), std::string(symptom.hint)};
  }
  return std::nullopt;
}

}  // namespace leafcutter::kafka
