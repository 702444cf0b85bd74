#include "runtime/region/region.hpp"

#include <atomic>
#include <cstdint>
#include <utility>

#include "runtime/base/fork.hpp"
#include "runtime/base/handle_table.hpp"
#include "runtime/base/hook.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

/// The program's references, which together hold one RegionRef. They are counted apart, so that
/// one release too many is a stale handle and cannot take an operation's count.
struct RegionHold {
  explicit RegionHold(RegionRef held) : region(std::move(held)) {}

  RegionRef region;
  std::atomic<size_t> count{1};
};

constinit HandleTable<RegionHold, mpnd_region> regions;
constinit HandleTable<Registrar, mpnd_registrar, 1024> registrars;

/// A child that deregistered what it inherited would do so for its parent too.
void disown_regions() {
  regions.disown();
  registrars.disown();
}

mpnd_region add_region(RegionRef region) {
  run_in_forked_children<disown_regions>();
  return regions.add(std::make_unique<RegionHold>(std::move(region)), "region");
}

std::unique_ptr<Registrar> make_registrar(const mpnd_registrar_attributes& hooks) {
  if (hooks.register_memory == nullptr) raise(MPND_ERR_ARGUMENT, "register_memory is null");
  return std::make_unique<Registrar>(
      [hooks](std::span<std::byte> memory) {
        void* registration = nullptr;
        check_hook(
            hooks.register_memory(hooks.context, memory.data(), memory.size(), &registration),
            "register_memory");
        return registration;
      },
      [hooks](std::span<std::byte> memory, void* registration) {
        if (hooks.deregister_memory == nullptr) return;
        guarded([&] {
          hooks.deregister_memory(hooks.context, memory.data(), memory.size(), registration);
        });
      });
}

}  // namespace

RegionRef find_region(mpnd_region handle) { return regions.at(handle, "region").region; }

}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_region_wrap(void* base, size_t length, mpnd_region* region) {
  return guarded([&] {
    mpnd_region& result = required(region, "region") = nullptr;
    if (base == nullptr && length > 0) raise(MPND_ERR_ARGUMENT, "base is null");
    if (!within(reinterpret_cast<uintptr_t>(base), length, PTRDIFF_MAX)) {
      raise(MPND_ERR_RANGE, "{} bytes at {} run past the end of memory", length, base);
    }
    result = add_region(std::make_shared<Region>(std::span(static_cast<std::byte*>(base), length)));
  });
}

mpnd_status mpnd_region_wrap_all(mpnd_region* region) {
  return guarded([&] {
    mpnd_region& result = required(region, "region") = nullptr;
    result = add_region(std::make_shared<Region>(
        std::span<std::byte>(static_cast<std::byte*>(nullptr), PTRDIFF_MAX)));
  });
}

mpnd_status mpnd_region_alloc(size_t length, mpnd_region* region) {
  return guarded([&] {
    mpnd_region& result = required(region, "region") = nullptr;
    result = add_region(std::make_shared<Region>(Arena::instance(), length));
  });
}

mpnd_status mpnd_region_query(mpnd_region region, mpnd_region_info* info) {
  return guarded([&] {
    const RegionHold& hold = regions.at(region, "region");
    required(info, "info") = {.base = hold.region->bytes().data(),
                              .length = hold.region->bytes().size(),
                              .owns_memory = hold.region->owns_memory(),
                              .references = hold.count + hold.region.use_count() - 1};
  });
}

mpnd_status mpnd_region_retain(mpnd_region region) {
  return guarded([&] { ++regions.at(region, "region").count; });
}

mpnd_status mpnd_region_release(mpnd_region region) {
  return guarded([&] {
    if (--regions.at(region, "region").count == 0) regions.remove(region, "region");
  });
}

mpnd_status mpnd_registrar_create(const mpnd_registrar_attributes* attributes,
                                  mpnd_registrar* registrar) {
  return guarded([&] {
    mpnd_registrar& result = required(registrar, "registrar") = nullptr;
    run_in_forked_children<disown_regions>();
    result = registrars.add(make_registrar(read_attributes(attributes)), "registrar");
  });
}

mpnd_status mpnd_registrar_destroy(mpnd_registrar registrar) {
  return guarded([&] { registrars.remove(registrar, "registrar"); });
}

mpnd_status mpnd_region_register(mpnd_region region, mpnd_registrar registrar,
                                 void** registration) {
  return guarded([&] {
    void*& result = required(registration, "registration") = nullptr;
    Registrar& device = registrars.at(registrar, "registrar");
    result = regions.at(region, "region").region->registration(device);
  });
}

mpnd_status mpnd_buffer_register(const void* address, mpnd_registrar registrar,
                                 void** registration) {
  return guarded([&] {
    void*& result = required(registration, "registration") = nullptr;
    Registrar& device = registrars.at(registrar, "registrar");
    ArenaChunk* chunk = Arena::chunk_around(address, 1);
    if (chunk == nullptr) {
      raise(MPND_ERR_FOREIGN, "{} is not in a message buffer; wrap other memory in a region",
            address);
    }
    result = chunk->registration(device);
  });
}
