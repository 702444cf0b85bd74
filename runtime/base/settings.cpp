#include "runtime/base/settings.hpp"

#include <fmt/format.h>
#include <millpond/settings.h>
#include <unistd.h>

#include <cctype>
#include <cstdlib>
#include <map>
#include <mutex>
#include <numeric>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "runtime/base/fork.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/settings_table.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

constexpr std::string_view kPrefix = "MPND_";
static_assert(kSettingRows.size() <= 64, "Settings::chosen_rows has a bit for each row");

constinit std::mutex state_mutex;

void lock_state() { state_mutex.lock(); }
void unlock_state() { state_mutex.unlock(); }

struct State {
  std::map<const SettingRow*, std::string> overrides;
  std::set<std::string> warned;
};

/// The state, for as long as no other thread can use it or fork.
class LockedState {
 public:
  LockedState() {
    run_around_forks<lock_state, unlock_state, unlock_state>();
    lock_ = std::unique_lock(state_mutex);
    if (state_ == nullptr) state_ = new State;
  }

  State* operator->() const noexcept { return state_; }

 private:
  static constinit inline State* state_ = nullptr;  ///< Never destroyed: threads may outlive main.
  std::unique_lock<std::mutex> lock_;
};

std::string upper_case(std::string_view text) {
  std::string upper(text);
  for (char& letter : upper) {
    if (letter >= 'a' && letter <= 'z') letter -= 'a' - 'A';
  }
  return upper;
}

size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t replaced = diagonal + (letter != to[at - 1] ? 1 : 0);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

const SettingRow* find_row(std::string_view name) {
  const auto* row = std::ranges::find(kSettingRows, name, &SettingRow::name);
  return row != kSettingRows.end() ? row : nullptr;
}

std::string no_such_setting(std::string_view name) {
  const std::string upper = upper_case(name);
  const auto* nearest = std::ranges::min_element(
      kSettingRows, {}, [&](const SettingRow& row) { return edit_distance(upper, row.name); });
  return fmt::format("{} is not a setting; did you mean {}?", name, nearest->name);
}

/// Programs may spell a name in any case, with or without the prefix.
const SettingRow& row_named(const char* name) {
  std::string full = upper_case(trimmed(&required(name, "the setting's name")));
  if (!full.starts_with(kPrefix)) full.insert(0, kPrefix);
  const SettingRow* row = find_row(full);
  if (row == nullptr) raise(MPND_ERR_SETTING, "{}", no_such_setting(full));
  return *row;
}

uint64_t parse_or_raise(const SettingRow& row, std::string_view text) {
  const auto value = parse_value(row.type, text);
  if (!value) {
    constexpr size_t kShown = 80;
    raise(MPND_ERR_SETTING, "{}={:?}: not accepted; use {}", row.name,
          row.type.kind == ValueType::kSecret ? "..." : text.substr(0, kShown),
          describe_type(row.type));
  }
  return *value;
}

struct Choice {
  std::string text;
  mpnd_origin origin;
};

Choice choice_for(const SettingRow& row) {
  const LockedState state;
  if (const auto found = state->overrides.find(&row); found != state->overrides.end()) {
    return {found->second, MPND_FROM_PROGRAM};
  }
  const char* variable = std::getenv(row.name);
  const std::string_view text = trimmed(variable != nullptr ? variable : "");
  if (!text.empty()) return {std::string(text), MPND_FROM_ENVIRONMENT};
  return {row.default_value, MPND_FROM_DEFAULT};
}

void warn_of_unknown_variables() {
  const LockedState state;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (upper_case(name).starts_with(kPrefix) && find_row(name) == nullptr &&
        state->warned.insert(name).second) {
      log(LogLevel::kWarn, "{}", no_such_setting(name));
    }
  }
}

void copy_text(std::span<char> target, std::string_view text) {
  target[text.copy(target.data(), target.size() - 1)] = '\0';
}

}  // namespace

bool Settings::chosen(uint64_t Settings::* field) const {
  const auto* row = std::ranges::find(kSettingRows, field, &SettingRow::number);
  return (chosen_rows >> (row - kSettingRows.begin()) & 1) != 0;
}

Settings read_settings() {
  Settings settings{};
  for (size_t index = 0; const SettingRow& row : kSettingRows) {
    const Choice choice = choice_for(row);
    const uint64_t value = parse_or_raise(row, choice.text);
    if (row.number != nullptr) settings.*row.number = value;
    if (row.text != nullptr) settings.*row.text = choice.text;
    settings.chosen_rows |= uint64_t{choice.origin != MPND_FROM_DEFAULT} << index++;
  }
  set_log_level(static_cast<LogLevel>(settings.log));
  warn_of_unknown_variables();
  return settings;
}

}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_setting_set(const char* name, const char* value) {
  return guarded([&] {
    const SettingRow& row = row_named(name);
    const std::string_view text = trimmed(value != nullptr ? value : "");
    const LockedState state;
    if (text.empty()) {
      state->overrides.erase(&row);
    } else {
      parse_or_raise(row, text);
      state->overrides[&row] = text;
    }
  });
}

mpnd_status mpnd_setting_get(const char* name, mpnd_setting* setting) {
  return guarded([&] {
    const SettingRow& row = row_named(name);
    const Choice choice = choice_for(row);
    const uint64_t value = parse_or_raise(row, choice.text);
    required(setting, "setting") = {.name = row.name,
                                    .default_value = row.default_value,
                                    .help = row.help,
                                    .origin = choice.origin};
    copy_text(setting->accepts, describe_type(row.type));
    copy_text(setting->value, spell_value(row.type, value, choice.text));
  });
}

const char* mpnd_setting_name(size_t index) {
  return index < kSettingRows.size() ? kSettingRows[index].name : nullptr;
}
