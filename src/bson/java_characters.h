#pragma once

namespace leafcutter::bson {

/// Whether MongoDB's Java driver writes the character into JSON as it is: a letter that modifies no
/// other, a number, a punctuation mark, a symbol or a space, up to U+FFFF.
[[nodiscard]] bool is_printable_in_java(char32_t code);

}  // namespace leafcutter::bson
