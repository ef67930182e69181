#include "import/import.h"

#include <algorithm>
#include <cctype>

#include "config/load.h"
#include "import/connectors.h"

namespace leafcutter::importing {
namespace {

/// The bare map, or {name, config} as the REST interface takes and gives it.
Result<Node> settings_in(Node root) {
  if (const Node* inner = root.find("config"); inner != nullptr && inner->is_map()) {
    Node settings = *inner;
    if (const Node* name = root.find("name")) settings.children.push_back(*name);
    return settings;
  }
  if (root.is_map()) return root;
  return bad_input("this is not the configuration of one connector",
                   R"(give {"name": ..., "config": {...}}, or the config alone)");
}

std::string allowed_name(std::string name) {
  constexpr std::size_t longest_name = 64;
  std::ranges::replace_if(
      name, [](unsigned char c) { return !std::isalnum(c) && c != '_' && c != '.'; }, '-');
  return name.substr(0, longest_name);
}

Result<Draft> translate(Settings& settings) {
  Draft draft{.name = allowed_name(settings.given("name").value_or(""))};
  const std::string type = settings.text("connector.class");
  const std::string_view bare_type = std::string_view(type).substr(type.rfind('.') + 1);
  if (bare_type == "MongoSourceConnector" || bare_type == "MongoSource" ||
      (type.empty() && settings.has("connection.uri") && !settings.has("topics"))) {
    translate_mongodb_connector(settings, draft);
  } else if (bare_type == "MongoDbConnector") {
    translate_debezium(settings, draft);
  } else {
    return bad_input(type.empty() ? "connector.class is missing"
                                  : "connector.class is not a source connector for MongoDB",
                     "only MongoSourceConnector and Debezium's MongoDbConnector can be imported");
  }
  translate_runtime(settings, draft);
  settings.dismiss({"*"}, Fate::stray, "");
  LC_TRY(settings.outcome());
  if (draft.collections.empty() || draft.operations.empty()) {
    return bad_input("its filters let no change of any document pass");
  }
  return draft;
}

/// The loader knows best what it refuses, such as a name that no collection can have.
Result<> check_loads(const std::string& yaml) {
  const auto stand_in = [](const std::string& variable) -> std::optional<std::string> {
    if (variable == "MONGODB_URI") return "mongodb://localhost";
    return variable == "KAFKA_BROKERS" ? "localhost:9092" : "PLAIN";
  };
  const Result<Config> loaded = parse_config(yaml, "imported.yaml", stand_in);
  if (loaded) return {};
  const std::string& message = loaded.error().message;
  return bad_input("it has no equivalent that would load" + message.substr(message.find(": ")));
}

std::vector<std::string> keys_with(Fate fate, const Settings& settings) {
  std::vector<std::string> keys;
  for (const Remark& remark : settings.remarks()) {
    if (remark.fate == fate) keys.push_back(shown_key(remark.key));
  }
  keys.erase(std::ranges::unique(keys).begin(), keys.end());
  return keys;
}

Result<Imported> import_tree(Node root) {
  LC_ASSIGN(const Node map, settings_in(std::move(root)));
  Settings settings(map);
  LC_ASSIGN(const Draft draft, translate(settings));
  const std::string yaml = render(draft, settings);
  LC_TRY(check_loads(yaml));
  return Imported{yaml + render_stop(settings), keys_with(Fate::untranslated, settings),
                  keys_with(Fate::other_bytes, settings)};
}

}  // namespace

Result<Imported> import_connector(std::string_view json, const std::string& file) {
  if (json.size() > largest_input) return bad_input(file + " is larger than 1MiB");
  LC_ASSIGN(Node root, parse_json(json, file));
  Result<Imported> imported = import_tree(std::move(root));
  if (!imported) imported.error().message.insert(0, file + ": ");
  return imported;
}

}  // namespace leafcutter::importing
