#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/error.h"

/// A Kafka Connect configuration as a file of ours. docs/moving-from-connectors.md describes it.
namespace leafcutter::importing {

inline constexpr std::size_t largest_input = mebibyte;

struct Imported {
  /// It loads once its variables are set, unless something is untranslated.
  std::string yaml;
  /// The settings that held data back and have no equivalent.
  std::vector<std::string> untranslated;
  /// Those without which consumers would see other bytes.
  std::vector<std::string> other_bytes;
};

/// `file` names the text in messages. Neither the result nor an error holds a secret.
[[nodiscard]] Result<Imported> import_connector(std::string_view json, const std::string& file);

}  // namespace leafcutter::importing
