#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/time.h"
#include "bson/view.h"
#include "rules/field_rules.h"

/// How a document stands in a target with soft deletes. With others it stands as it is.
namespace leafcutter::mongo_sink {

inline constexpr std::string_view deleted_at_field = "deleted_at";

/// A top-level field of the source's that is named `deleted_at`, or that with underscores before
/// it, gains one more, so that it is neither taken for the mark nor overwritten by it.
[[nodiscard]] std::string escaped_path(std::string_view path);

[[nodiscard]] bson::OwnedDocument soft_form(bson::Document document,
                                            std::optional<WallTime> deleted_at);

/// A stored document after `rules`, still marked if it was.
[[nodiscard]] bson::OwnedDocument redacted(bson::Document stored, const FieldRules& rules,
                                           bool deletes_softly);

}  // namespace leafcutter::mongo_sink
