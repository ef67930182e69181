#pragma once

#include <string>

#include "bson/view.h"
#include "rules/rewriter.h"

/// The parts of a change event that name fields by dotted paths. FieldRules has the contracts;
/// `out` is the rewriter's own.
namespace leafcutter::rules {

void write_description(bson::Document description, bson::Document later, Rewriter& rewriter,
                       std::string& out);

void write_key(bson::Document key, bson::Document later, Rewriter& rewriter, std::string& out);

}  // namespace leafcutter::rules
