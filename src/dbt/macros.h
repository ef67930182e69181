#pragma once

#include "dbt/files.h"

namespace leafcutter::dbt {

/// The SQL that the models of all collections share.
[[nodiscard]] Files macro_files();

}  // namespace leafcutter::dbt
