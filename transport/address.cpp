#include "transport/address.hpp"

#include <sys/stat.h>

#include <bit>
#include <fstream>
#include <span>
#include <string>

#include "runtime/base/status.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

constexpr uint16_t kMagic = 0x504d;

/// FNV-1a: unlike std::hash, the same in every build.
uint64_t digest(std::span<const std::byte> bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const std::byte byte : bytes)
    hash = (hash ^ std::to_integer<uint64_t>(byte)) * 0x100000001b3;
  return hash;
}

uint32_t checksum_of(Address address) {
  address.checksum = 0;
  return static_cast<uint32_t>(digest(std::as_bytes(std::span(&address, 1))));
}

/// Abstract sockets belong to one network namespace of one boot of one kernel.
uint64_t this_host() {
  std::string host;
  struct stat network{};
  if (!(std::ifstream("/proc/sys/kernel/random/boot_id") >> host) ||
      stat("/proc/thread-self/ns/net", &network) != 0) {
    raise_errno("reading this host's identity from /proc");
  }
  host += std::to_string(network.st_ino);
  return digest(std::as_bytes(std::span(host)));
}

}  // namespace

JobKey job_key_of(std::string_view text) {
  JobKey key{};
  if (text.size() >= key.size()) {
    raise(MPND_ERR_RANGE, "a job key has at most {} bytes", key.size() - 1);
  }
  text.copy(key.data(), text.size());
  return key;
}

Address Address::fresh() {
  return {.magic = kMagic,
          .version = kProtocolVersion,
          .host = this_host(),
          .identity = {random_word(), random_word()}};
}

Address Address::parse(const mpnd_address& bytes) {
  const auto address = std::bit_cast<Address>(bytes);
  if (address.magic != kMagic) {
    raise(MPND_ERR_ADDRESS, "these bytes are not an address from mpnd_endpoint_address");
  }
  if (address.checksum != checksum_of(address)) {
    raise(MPND_ERR_ADDRESS, "the address is damaged; copy all {} bytes of it", sizeof bytes);
  }
  if (address.version != kProtocolVersion) {
    raise(MPND_ERR_VERSION, "the peer speaks protocol version {} and we {}; use one millpond",
          address.version, kProtocolVersion);
  }
  return address;
}

mpnd_address Address::bytes() const {
  Address sealed = *this;
  sealed.checksum = checksum_of(sealed);
  return std::bit_cast<mpnd_address>(sealed);
}

}  // namespace mpnd
