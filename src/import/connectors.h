#pragma once

#include <string>
#include <vector>

#include "import/draft.h"
#include "import/settings.h"

/// Each takes the settings that it knows, and puts what they mean into the draft.
namespace leafcutter::importing {

void translate_mongodb_connector(Settings& settings, Draft& draft);
void translate_debezium(Settings& settings, Draft& draft);

/// The MongoDB connector's `topic.*`, once the draft has its collections.
void translate_topic_names(Settings& settings, Draft& draft);

/// A setting that becomes part of a topic's name.
[[nodiscard]] std::string topic_part(Settings& settings, const std::string& key);

/// Returns the fields that the transforms extract from the key, one within the other.
[[nodiscard]] std::vector<std::string> translate_transforms(Settings& settings);

/// For a converter that does not write our bytes. One that is unknown may have hidden data.
void remark_on_converter(Settings& settings, const std::string& key, std::string_view converter,
                         std::string_view ours);

/// The rest of what Kafka Connect reads for any connector: errors, producer and new topics.
void translate_runtime(Settings& settings, Draft& draft);

}  // namespace leafcutter::importing
