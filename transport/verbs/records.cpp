#include "transport/verbs/records.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

namespace mpnd::verbs {

Registered::Registered(ibv_pd* domain, std::span<std::byte> memory, unsigned rights) {
  unsigned access = 0;
  if ((rights & (kLocalWrite | kRemoteWrite)) != 0) access |= IBV_ACCESS_LOCAL_WRITE;
  if ((rights & kRemoteRead) != 0) access |= IBV_ACCESS_REMOTE_READ;
  if ((rights & kRemoteWrite) != 0) access |= IBV_ACCESS_REMOTE_WRITE;
  region.reset((ibv_reg_mr)(domain, memory.data(), memory.size(), static_cast<int>(access)));
  if (!region) raise_verbs_errno(fmt::format("registering {} bytes", memory.size()));
  key = uint64_t{1} << 32 | region->rkey;  // A device's key may be 0, and ours may not.
}

Records::Record Records::allocate() {
  return {reinterpret_cast<uint8_t*>(pages_.allocate()),
          [this](uint8_t* record) { pages_.release(record); }};
}

Place Records::place_of(const Record& record) noexcept {
  const uint64_t page = pages_.page_of(record.get()).value_or(DoorbellPage{}).cookie;
  return reinterpret_cast<Page*>(page)->registered.place_of(
      reinterpret_cast<std::byte*>(record.get()));
}

DoorbellPage Records::supply() {
  Mapping mapping = Mapping::anonymous(kDoorbellPageSize);
  const std::span bytes(mapping.data(), kDoorbellPageSize);
  // After a fork, copying on write would take the page away from the device.
  madvise(bytes.data(), bytes.size(), MADV_DONTFORK);
  const auto* page = new Page{std::move(mapping), {domain_, bytes, Registered::kRemoteWrite}};
  return {bytes.data(), reinterpret_cast<uintptr_t>(page)};
}

void Records::take_back(DoorbellPage page) noexcept { delete reinterpret_cast<Page*>(page.cookie); }

}  // namespace mpnd::verbs
