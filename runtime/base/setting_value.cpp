#include "runtime/base/setting_value.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ranges>
#include <span>
#include <vector>

namespace mpnd {
namespace {

constexpr std::string_view kSpace = " \t\r\n\v\f";
constexpr size_t kLongestText = 255;

struct Unit {
  std::string_view canonical;
  uint64_t scale;
  std::string_view spellings;
};

// Largest first.
constexpr std::array kSizeUnits{Unit{"T", 1ULL << 40, "t tb ti tib"},
                                Unit{"G", 1ULL << 30, "g gb gi gib"},
                                Unit{"M", 1ULL << 20, "m mb mi mib"},
                                Unit{"K", 1ULL << 10, "k kb ki kib"}, Unit{"", 1, "b byte bytes"}};
constexpr std::array kTimeUnits{Unit{"h", 3'600'000'000'000, "h hour hours"},
                                Unit{"min", 60'000'000'000, "min minute minutes"},
                                Unit{"s", 1'000'000'000, "s sec secs second seconds"},
                                Unit{"ms", 1'000'000, "ms msec"},
                                Unit{"us", 1'000, "us usec \u00b5s \u03bcs"},
                                Unit{"ns", 1, "ns nsec"}};

std::vector<std::string_view> words_of(std::string_view text) {
  constexpr std::string_view kSeparators = " \t,;";
  std::vector<std::string_view> words;
  for (size_t start = 0; (start = text.find_first_not_of(kSeparators, start)) != text.npos;) {
    words.push_back(text.substr(start, text.find_first_of(kSeparators, start) - start));
    start += words.back().size();
  }
  return words;
}

std::optional<uint64_t> position_in(std::string_view choices, std::string_view word) {
  const auto words = words_of(choices);
  const auto found = std::ranges::find(words, word);
  if (found == words.end()) return {};
  return found - words.begin();
}

std::optional<uint64_t> parse_flag(std::string_view text) {
  if (position_in("1 y yes on true enable enabled", text)) return 1;
  if (position_in("0 n no off false disable disabled", text)) return 0;
  return {};
}

std::optional<uint64_t> parse_list(std::string_view choices, std::string_view text) {
  if (text == "all") return (uint64_t{1} << words_of(choices).size()) - 1;
  uint64_t bits = 0;
  for (const std::string_view word : words_of(text)) {
    const auto position = position_in(choices, word);
    if (!position) return {};
    bits |= uint64_t{1} << *position;
  }
  return bits != 0 ? std::optional(bits) : std::nullopt;
}

/// A decimal or hexadecimal number and one of `units`, which may be left out if `bare` says so.
std::optional<uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                       bool bare) {
  if (text.starts_with('+')) text.remove_prefix(1);
  const bool hexadecimal = text.starts_with("0x");
  if (hexadecimal) text.remove_prefix(2);
  double number = 0;
  const auto [rest, error] =
      std::from_chars(text.begin(), text.end(), number,
                      hexadecimal ? std::chars_format::hex : std::chars_format::general);
  if (error != std::errc{} || !(number >= 0)) return {};

  const std::string_view suffix = trimmed({rest, text.end()});
  if (!suffix.empty()) {
    const auto unit = std::ranges::find_if(
        units, [&](const Unit& each) { return position_in(each.spellings, suffix).has_value(); });
    if (unit == units.end()) return {};
    number *= static_cast<double>(unit->scale);
  } else if (number != 0 && (!bare || number != std::floor(number))) {
    return {};
  }
  if (number >= 0x1p63) return {};
  return std::llround(number);
}

std::string spell_quantity(uint64_t value, std::span<const Unit> units) {
  if (value == 0) return "0";
  const auto unit =
      std::ranges::find_if(units, [&](const Unit& each) { return value % each.scale == 0; });
  return fmt::format("{}{}", value / unit->scale, unit->canonical);
}

std::optional<uint64_t> parse_lower_case(const ValueType& type, std::string_view text) {
  switch (type.kind) {
    case ValueType::kFlag:
      return parse_flag(text);
    case ValueType::kCount:
    case ValueType::kSize:
      return parse_quantity(text, kSizeUnits, true);
    case ValueType::kDuration:
      return parse_quantity(text, kTimeUnits, false);
    case ValueType::kChoice:
      return position_in(type.choices, text);
    case ValueType::kList:
      return parse_list(type.choices, text);
    default:
      return text.size() <= kLongestText ? std::optional<uint64_t>(0) : std::nullopt;
  }
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  text = text.substr(0, text.find_last_not_of(kSpace) + 1);
  const bool quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::optional<uint64_t> parse_value(const ValueType& type, std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  const auto value = parse_lower_case(type, lower);
  return value && *value >= type.least && *value <= type.most ? value : std::nullopt;
}

std::string spell_value(const ValueType& type, uint64_t value, std::string_view text) {
  std::vector<std::string_view> words = words_of(type.choices);
  switch (type.kind) {
    case ValueType::kFlag:
      return value != 0 ? "on" : "off";
    case ValueType::kCount:
    case ValueType::kSize:
      return spell_quantity(value, kSizeUnits);
    case ValueType::kDuration:
      return spell_quantity(value, kTimeUnits);
    case ValueType::kChoice:
      return std::string(words[value]);
    case ValueType::kList:
      std::erase_if(words, [&](auto word) { return !(value & *parse_list(type.choices, word)); });
      return fmt::format("{}", fmt::join(words, ","));
    case ValueType::kSecret:
      return text.empty() ? "" : "(hidden)";
    default:
      return std::string(text);
  }
}

std::string describe_type(const ValueType& type) {
  const auto range = [&] {
    return fmt::format("from {} to {}", spell_value(type, type.least, {}),
                       spell_value(type, type.most, {}));
  };
  switch (type.kind) {
    case ValueType::kFlag:
      return "on or off";
    case ValueType::kCount:
      return "a whole number " + range();
    case ValueType::kSize:
      return "a size " + range() + ": a number with an optional K, M, G or T";
    case ValueType::kDuration:
      return "a time " + range() + ": a number with ns, us, ms, s, min or h";
    case ValueType::kChoice:
      return fmt::format("one of {}", type.choices);
    case ValueType::kList:
      return fmt::format("all, or a list out of {}", type.choices);
    default:
      return fmt::format("text of up to {} bytes", kLongestText);
  }
}

}  // namespace mpnd
