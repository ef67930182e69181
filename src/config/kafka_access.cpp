#include "config/kafka_access.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <memory>
#include <ranges>

#include "config/spelling.h"
#include "config/values.h"

namespace leafcutter::config {
namespace {

using Conf = std::unique_ptr<rd_kafka_conf_t, decltype(&rd_kafka_conf_destroy)>;

/// Each would break a promise, or is ours to set.
const Words& fixed_properties() {
  static const Words names{"acks",
                           "request.required.acks",
                           "enable.idempotence",
                           "enable.gapless.guarantee",
                           "transactional.id",
                           "partitioner",
                           "queuing.strategy",
                           "delivery.report.only.error",
                           "allow.auto.create.topics",
                           "isolation.level",
                           "group.id",
                           "group.instance.id",
                           "group.protocol",
                           "partition.assignment.strategy",
                           "enable.auto.commit",
                           "auto.commit.enable",
                           "enable.auto.offset.store",
                           "auto.offset.reset",
                           "enable.partition.eof",
                           "enabled_events",
                           "log.queue",
                           "log_level",
                           "debug"};
  return names;
}

bool is_host_and_port(std::string_view text) {
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string_view::npos) return false;
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(text.begin() + colon + 1, text.end(), port);
  const std::string_view host = text.substr(0, colon);
  const std::string_view signs = host.starts_with('[') && host.ends_with(']') ? "[]:." : ".-_";
  return error == std::errc() && end == text.end() && port != 0 &&
         std::ranges::all_of(host, [&](char c) {
           return std::isalnum(static_cast<unsigned char>(c)) != 0 || signs.contains(c);
         });
}

Result<std::string> read_brokers(const Node& node) {
  std::vector<std::string> brokers;
  for (const Node& item : node.is_list() ? std::span(node.children) : std::span(&node, 1)) {
    for (const auto piece : std::views::split(item.text, ',')) {
      std::string broker(piece.begin(), piece.end());
      broker.erase(broker.find_last_not_of(" \t\r\n") + 1).erase(0, broker.find_first_not_of(' '));
      if (!is_host_and_port(broker)) {
        return item.location.refuse("each of \"brokers\" must be HOST:PORT",
                                    "a login and security.protocol go under properties");
      }
      brokers.push_back(std::move(broker));
    }
  }
  if (brokers.empty()) {
    return node.location.refuse("\"brokers\" names no broker", "write it like [localhost:9092]");
  }
  return fmt::to_string(fmt::join(brokers, ","));
}

std::string hint_for_unknown(std::string_view name) {
  if (name == "sasl.jaas.config") return "write sasl.username and sasl.password instead";
  if (name.starts_with("ssl.truststore")) return "name a PEM file in ssl.ca.location instead";
  if (name == "max.request.size") return "write message.max.bytes instead";
  const Words common{"security.protocol", "sasl.mechanism",  "sasl.username",
                     "sasl.password",     "ssl.ca.location", "ssl.certificate.location",
                     "ssl.key.location",  "client.id",       "compression.type",
                     "message.max.bytes", "linger.ms",       "session.timeout.ms"};
  const auto meant = nearest(name, common);
  return meant ? fmt::format("did you mean \"{}\"?", *meant) : "use the names of librdkafka";
}

Result<std::string> read_property(const Node& node, rd_kafka_conf_t& trial) {
  const std::string& name = node.key;
  // A missing space after the colon puts the value into the name.
  const bool is_plain = std::ranges::all_of(name, [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '.' || c == '_';
  });
  if (!is_plain || !node.is_scalar()) {
    return node.location.refuse("a property needs a plain name and one value",
                                "write it like {security.protocol: ssl}");
  }
  if (name == "bootstrap.servers" || name == "metadata.broker.list") {
    return node.location.refuse(name + " is no property here", "use \"brokers\"");
  }
  // The library also takes the properties of a topic under this prefix.
  const std::string_view bare = std::string_view(name).substr(name.starts_with("topic.") ? 6 : 0);
  if (std::ranges::contains(fixed_properties(), bare)) {
    return node.location.refuse("Leafcutter sets the property " + name + " itself", "remove it");
  }
  LC_ASSIGN(std::string value, read_text(node));
  if (name.ends_with(".location") && value != "probe") {
    value = (std::filesystem::path(node.location.file).parent_path() / value).string();
  }
  std::array<char, 512> complaint{};
  const rd_kafka_conf_res_t outcome =
      rd_kafka_conf_set(&trial, name.c_str(), value.c_str(), complaint.data(), complaint.size());
  if (outcome == RD_KAFKA_CONF_OK) return value;
  if (outcome == RD_KAFKA_CONF_UNKNOWN || std::string_view(complaint.data()).contains("Java")) {
    return node.location.refuse("unknown Kafka property " + quote_name(name),
                                hint_for_unknown(name));
  }
  return node.location.refuse("the Kafka property " + name + " cannot have this value",
                              "see CONFIGURATION.md of librdkafka");
}

Result<std::map<std::string, std::string>> read_properties(const Node& node) {
  if (!node.is_map()) {
    return node.location.refuse("\"properties\" must be a map",
                                "write it like {security.protocol: ssl}");
  }
  const Conf trial(rd_kafka_conf_new(), rd_kafka_conf_destroy);
  std::map<std::string, std::string> properties;
  for (const Node& child : node.children) {
    LC_ASSIGN(properties[child.key], read_property(child, *trial));
  }
  // The library would connect without them, and say nothing.
  const Node* protocol = node.find("security.protocol");
  const std::string chosen = protocol != nullptr ? ascii_lower(protocol->text) : "";
  for (const Node& child : node.children) {
    const bool lacks_sasl = child.key == "sasl.password" && !chosen.starts_with("sasl");
    const bool lacks_tls = child.key.starts_with("ssl.ca.") && !chosen.ends_with("ssl");
    if (lacks_sasl || lacks_tls) {
      return child.location.refuse(child.key + " has no effect with this security.protocol",
                                   lacks_sasl ? "set it to sasl_ssl" : "set it to ssl or sasl_ssl");
    }
  }
  return properties;
}

}  // namespace

Result<KafkaAccess> read_kafka_access(const Node& node, const std::string& place) {
  LC_ASSIGN(const Node* brokers, require(node, "brokers", place, "[localhost:9092]"));
  KafkaAccess access{.location = brokers->location};
  LC_ASSIGN(access.brokers, read_brokers(*brokers));
  LC_TRY(read_optional(node, "properties", access.properties, read_properties));
  if (const Node* properties = node.find("properties")) access.location = properties->location;
  return access;
}

}  // namespace leafcutter::config
