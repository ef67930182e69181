#pragma once

#include "change/checkpoint.h"
#include "config/merged_rules.h"
#include "rules/field_rules.h"

/// A resync rewrites only what the source still has. Documents that a target keeps beyond that were
/// stored under earlier rules, and must lose what today's rules restrict.
namespace leafcutter {

/// `history` once `rules` are in force.
[[nodiscard]] RulesHistory extend_history(RulesHistory history, const MergedRules& rules);

/// For stored documents, under every name that a restricted field may bear in them. A field that is
/// hashed only now is removed, since a stored value may have lost the type that its hash depends
/// on.
[[nodiscard]] FieldRules make_redaction(const MergedRules& rules, const RulesHistory& history);

}  // namespace leafcutter
