#include "clients/kafka.h"

#include <fmt/format.h>

#include <array>

#include "clients/kafka_errors.h"

namespace leafcutter::kafka {
namespace {

using namespace std::chrono_literals;

/// The library repeats a complaint every 30 s.
constexpr Duration trouble_life = 45s;

using Complaint = std::array<char, 512>;

/// The library's text may quote a value, so only the name of a property is taken from it.
Failure refuse_properties(const KafkaAccess& access, std::string_view complaint) {
  for (const auto& [name, value] : access.properties) {
    if (!complaint.contains(name)) continue;
    return access.location.refuse("the Kafka client cannot start with this " + name,
                                  "check its value, and the properties that go with it");
  }
  return access.location.refuse(
      "the Kafka client cannot start with these properties",
      complaint.contains("sasl") || complaint.contains("SASL")
          ? "set sasl.mechanism and what it needs, such as sasl.username and sasl.password"
          : "check that they go together");
}

}  // namespace

Result<std::unique_ptr<Client>> Client::open(rd_kafka_type_t type, const KafkaAccess& access,
                                             const ClientSettings& settings) {
  const Properties defaults{{"client.id", "leafcutter"},
                            {"socket.keepalive.enable", "true"},
                            {"socket.nagle.disable", "true"},
                            {"reconnect.backoff.max.ms", "2000"},
                            {"enable.metrics.push", "false"}};
  const Properties overrides{{"bootstrap.servers", access.brokers},
                             {"allow.auto.create.topics", "false"},
                             {"log.thread.name", "false"}};
  Owned<rd_kafka_conf_t, rd_kafka_conf_destroy> conf(rd_kafka_conf_new());
  Complaint complaint{};
  for (const Properties* layer :
       {&defaults, &settings.defaults, &access.properties, &overrides, &settings.overrides}) {
    for (const auto& [name, value] : *layer) {
      if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), complaint.data(),
                            complaint.size()) != RD_KAFKA_CONF_OK) {
        return access.location.refuse("the Kafka client refuses the value of " + name);
      }
    }
  }
  std::unique_ptr<Client> client(new Client());
  client->brokers_ = access.brokers;
  client->context_ = settings.context;
  client->is_polled_ = type == RD_KAFKA_PRODUCER || settings.overrides.contains("group.id") ||
                       settings.defaults.contains("group.id");
  if (settings.prepare) settings.prepare(conf.get());
  rd_kafka_conf_set_opaque(conf.get(), client.get());
  rd_kafka_conf_set_log_cb(conf.get(), take_log);
  client->handle_ = rd_kafka_new(type, conf.get(), complaint.data(), complaint.size());
  if (client->handle_ == nullptr) return refuse_properties(access, complaint.data());
  std::ignore = conf.release();
  return client;
}

Client::~Client() {
  if (handle_ != nullptr) rd_kafka_destroy(handle_);
}

void* Client::context_of(const rd_kafka_t* handle) {
  return static_cast<const Client*>(rd_kafka_opaque(handle))->context_;
}

Failure Client::fail(rd_kafka_resp_err_t code, std::string_view action) const {
  if (code == RD_KAFKA_RESP_ERR__FATAL) code = rd_kafka_fatal_error(handle_, nullptr, 0);
  Error error = (is_silence(code) ? trouble() : std::nullopt).value_or(classify(code));
  error.message = fmt::format("cannot {} (Kafka at {}): {}", action, brokers_, error.message);
  error.code = code;
  return Failure(std::move(error));
}

Result<> Client::check_welcome(std::string_view action) const {
  const std::optional<Error> known = trouble();
  if (!known || known->remedy != Remedy::halt) return {};
  return fail(RD_KAFKA_RESP_ERR__TRANSPORT, action);
}

void Client::note_answer() const {
  const std::scoped_lock lock(mutex_);
  trouble_.reset();
}

void Client::discard_errors() const {
  if (!is_polled_) rd_kafka_poll(handle_, 0);
}

void Client::take_log(const rd_kafka_t* handle, int /*level*/, const char* facility,
                      const char* line) {
  if (std::string_view(facility) != "FAIL") return;
  std::optional<Error> found = trouble_in(line);
  if (!found) return;
  auto& client = *static_cast<Client*>(rd_kafka_opaque(handle));
  const std::scoped_lock lock(client.mutex_);
  // A refusal is followed by a hang-up, which says less.
  const bool says_less = client.trouble_ && client.trouble_->remedy == Remedy::halt &&
                         found->remedy != Remedy::halt && now() < client.troubled_at_ + 1s;
  if (says_less) return;
  client.trouble_ = std::move(found);
  client.troubled_at_ = now();
}

std::optional<Error> Client::trouble() const {
  const std::scoped_lock lock(mutex_);
  return now() < troubled_at_ + trouble_life ? trouble_ : std::nullopt;
}

}  // namespace leafcutter::kafka
