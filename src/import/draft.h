#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "import/patterns.h"
#include "import/settings.h"

namespace leafcutter::importing {

/// Names with values that are YAML already.
using Entries = std::vector<std::pair<std::string, std::string>>;

struct Topics {
  std::string target;
  Patterns collections;
};

/// The file that is being written. Its sinks differ only in their topics.
struct Draft {
  std::string name;
  std::string start = "now";
  std::optional<std::int64_t> events_per_read;
  std::vector<Node> match;  ///< Terms of a query, all of which must hold.

  Patterns collections{{"*", "*"}};
  std::vector<Node> where;
  std::optional<std::vector<std::string>> include;
  std::vector<std::string> exclude;
  /// For a part of `collections`.
  std::map<Namespace, std::vector<std::string>> own_exclude;

  std::vector<Topics> topics;
  std::string_view format = "event";
  std::string_view json;
  bool has_bare_key = false;
  bool tombstones = false;
  std::string_view images;
  Words operations{"insert", "update", "replace", "delete"};
  bool sends_deletes = true;
  bool sends_drops = true;
  std::string_view on_reject;
  std::optional<std::int64_t> documents_per_batch;
  Entries properties;
  Entries new_topics;
  Entries new_topic_config;

  [[nodiscard]] bool copies() const { return start == "copy"; }
};

/// A YAML string that the loader reads back as `text`, with no variable replaced in it.
[[nodiscard]] std::string yaml_text(std::string_view text);

/// The file, under comments that give the remarks.
[[nodiscard]] std::string render(const Draft& draft, const Settings& settings);

/// Keeps the loader from taking a file in which a restriction is missing.
[[nodiscard]] std::string render_stop(const Settings& settings);

}  // namespace leafcutter::importing
