#pragma once

#include "base/error.h"
#include "bson/appender.h"
#include "formats/ruled_change.h"

/// Debezium's envelope, out and in. It is BSON of such types that its plain JSON is Debezium's; the
/// documents in it are JSON strings already.
namespace leafcutter::formats {

/// Its one field, `id`, is relaxed JSON whatever the log's form. Closes `key`.
bson::Document write_debezium_key(bson::Value id, bson::Appender key);

/// For a change of a document.
void write_debezium_envelope(const RuledChange& ruled, bson::Appender& envelope);

/// Adds the fields of the change event that `envelope` stands for, or fails with Remedy::reject.
[[nodiscard]] Result<> write_event_of_envelope(bson::Document envelope, bson::Appender& event);

}  // namespace leafcutter::formats
