#pragma once

#include <map>
#include <string>

#include "bson/view.h"
#include "config/destinations.h"

namespace leafcutter::search {

/// By full name, such as `index.number_of_shards`.
using Settings = std::map<std::string, bson::OwnedValue>;

/// The mappings and settings of an index: the file's, over defaults that any document fits.
struct Layout {
  explicit Layout(const SearchSinkConfig& own);

  bson::OwnedDocument mappings;  ///< Without `_meta`.
  bson::OwnedDocument meta;
  Settings settings;
  /// Without the defaults, except what the sink relies on: for an index that somebody else made.
  bson::OwnedDocument own_mappings;
  Settings own_settings;
  bson::OwnedDocument defaults;  ///< Of the mappings.
  /// Changes with the file's `mappings` and `settings`, but not with the order of their keys.
  std::string fingerprint;

  /// `mappings` with the `properties` of `other` in place of its own, if that has any.
  [[nodiscard]] bson::OwnedDocument with_fields_of(bson::Document other) const;
  /// `own_settings`, and the defaults for which `actual` has no value.
  [[nodiscard]] Settings settings_around(bson::Document actual) const;
};

/// `upper` over `lower`, field by field and template by template, and without `_meta`.
[[nodiscard]] bson::OwnedDocument merge_mappings(bson::Document upper, bson::Document lower);

/// Those of `wanted` that have another value in `actual`, which is flat. The server refuses to set
/// a static one even to the value that it has.
[[nodiscard]] bson::OwnedDocument settings_to_change(const Settings& wanted, bson::Document actual);

}  // namespace leafcutter::search
