// Reading a setting's value as people type it, and spelling it back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace mpnd {

/// What a setting accepts.
struct ValueType {
  enum Kind { kFlag, kCount, kSize, kDuration, kChoice, kList, kText, kSecret };

  Kind kind;
  uint64_t least = 0;
  uint64_t most = UINT64_MAX;
  /// For a choice, whose value is a position in these, and a list, whose value has a bit for each.
  std::string_view choices = {};
};

/// Without surrounding white space, a byte-order mark or a pair of quotes.
std::string_view trimmed(std::string_view text);

/// Null if `text`, already trimmed, is not of the type or is out of its range. Text parses as 0.
std::optional<uint64_t> parse_value(const ValueType& type, std::string_view text);

/// The canonical spelling of `value`, which was parsed from `text`.
std::string spell_value(const ValueType& type, uint64_t value, std::string_view text);

/// What the type accepts, in words.
std::string describe_type(const ValueType& type);

}  // namespace mpnd
