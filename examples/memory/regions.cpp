// Registers a region with a stand-in for a NIC, which locks pages where a NIC would pin them.
#include <sys/mman.h>

#include <cstdio>
#include <millpond/region.hpp>

static int pin(void* /*context*/, void* base, size_t length, void** registration) {
  std::printf("registering %zu bytes\n", length);
  *registration = base;  // With verbs: the result of ibv_reg_mr.
  return mlock(base, length);
}

static void unpin(void* /*context*/, void* base, size_t length, void* /*registration*/) {
  std::printf("deregistering %zu bytes\n", length);
  munlock(base, length);
}

int main() try {
  const millpond::Registrar nic({.register_memory = pin, .deregister_memory = unpin});
  auto region = millpond::Region::allocate(16384);
  const millpond::Region in_flight = region;  // A second reference.

  std::printf("key %p\n", region.registration(nic));     // Runs pin().
  region = {};                                           // The other reference keeps it.
  std::printf("key %p\n", in_flight.registration(nic));  // Cached.
} catch (const millpond::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
