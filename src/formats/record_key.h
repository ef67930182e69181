#pragma once

#include <string>

#include "bson/view.h"
#include "config/config.h"
#include "formats/record.h"

namespace leafcutter::formats {

/// Appends the key of a document. With tombstones, equal ids have one and different ids never share
/// one; without, it is the connector's whatever the habit.
void append_record_key(bson::Value id, const LogConfig& log, const KeyHabit& habit,
                       std::string& out);

}  // namespace leafcutter::formats
