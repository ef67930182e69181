#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

/// A generated file's first line holds the version of its format, and a checksum of its path and
/// the rest of it. Nothing else is needed to tell whether it has been edited.
namespace leafcutter::dbt {

/// Contents by path, which is relative to the project's folder.
using Files = std::map<std::string, std::string>;

enum class Step : std::uint8_t {
  write,
  remove,
  none,            ///< It is up to date.
  leave_edited,    ///< Or the user's own, with a name that we would use.
  leave_obsolete,  ///< Edited, and no longer generated.
};

struct FileStep {
  std::string path;
  Step step = Step::none;
  std::string text;  ///< To write.
};

/// What makes a folder with the `present` files hold those `wanted`, which have no first line yet.
/// Refuses files of a later format.
[[nodiscard]] Result<std::vector<FileStep>> plan_files(const Files& wanted, const Files& present);

}  // namespace leafcutter::dbt
