// What a user hands over: settings and addresses.
#include <bit>
#include <string>

#include "runtime/base/settings_table.hpp"
#include "tests/fuzz/program.hpp"
#include "transport/address.hpp"

namespace mpnd::fuzz {
namespace {

std::string text_of(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string value_in_force(const char* name) {
  mpnd_setting setting;
  require(mpnd_setting_get(name, &setting) == MPND_OK);
  return setting.value;
}

}  // namespace

/// A value is refused by name and changes nothing, or else its canonical spelling means the same.
void fuzz_settings(Input& input) {
  const size_t index = input.below(kSettingRows.size() + 1);
  const std::string text = text_of(input.bytes(SIZE_MAX));
  if (index == kSettingRows.size()) {
    const mpnd_status status = mpnd_setting_set(text.c_str(), nullptr);
    return require(status == MPND_OK || status == MPND_ERR_SETTING);
  }
  const SettingRow& row = kSettingRows[index];
  const std::string before = value_in_force(row.name);
  if (const mpnd_status status = mpnd_setting_set(row.name, text.c_str()); status != MPND_OK) {
    require(status == MPND_ERR_SETTING && std::strstr(mpnd_last_error(), row.name) != nullptr);
    return require(value_in_force(row.name) == before);
  }
  if (row.number != nullptr) {
    const uint64_t value = read_settings().*row.number;
    require(value >= row.type.least && value <= row.type.most);
    require(mpnd_setting_set(row.name, value_in_force(row.name).c_str()) == MPND_OK);
    require(read_settings().*row.number == value);
  }
  require(mpnd_setting_set(row.name, nullptr) == MPND_OK);
}

/// Adding and describing a peer connect to nothing, so these addresses lead nowhere.
void fuzz_address(Input& input) {
  const bool sealed = input.below(2) == 0;
  Address fields = Address::fresh();
  input.damage(std::as_writable_bytes(std::span(&fields, 1)));
  const mpnd_address address = sealed ? fields.bytes() : input.any<mpnd_address>();
  const mpnd_status verdict = mpnd_address_check(&address);
  require(verdict == MPND_OK || verdict == MPND_ERR_ADDRESS || verdict == MPND_ERR_VERSION);

  const Program program;
  mpnd_peer peer = MPND_ANY_PEER;
  require(mpnd_peer_add(program.endpoint(), &address, &peer) == verdict);
  mpnd_peer_info info{.size = sizeof info};
  require((mpnd_peer_query(program.endpoint(), 0, &info) == MPND_OK) == (verdict == MPND_OK));
  require(verdict != MPND_OK || std::memcmp(&info.address, &address, sizeof address) == 0);
}

}  // namespace mpnd::fuzz
