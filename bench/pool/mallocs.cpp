// Loaded privately, so that none replaces the process's malloc or another's.
#include <dlfcn.h>

#include "bench/pool/loops.hpp"

namespace bench::pool {
namespace {

struct Malloc {
  struct Thread {};
  void* (*allocate)(size_t);
  void (*release)(void*);

  [[nodiscard]] void* get() const { return checked(allocate(kObjectSize)); }
  void put(void* object) const { release(object); }
};

struct Library {
  const char* name;
  const char* file;
  const char* allocate;
  const char* release;
};

constexpr Library kLibraries[] = {
    {"tcmalloc", "libtcmalloc_minimal.so", "tc_malloc", "tc_free"},
    {"mimalloc", "libmimalloc.so", "mi_malloc", "mi_free"},
    {"tbb", "libtbbmalloc.so", "scalable_malloc", "scalable_free"},
};

}  // namespace

void add_mallocs(const Run& run, std::vector<Entrant>& entrants) {
  for (const Library& library : kLibraries) {
    void* loaded = dlopen(library.file, RTLD_NOW | RTLD_LOCAL);
    if (loaded == nullptr) {
      run.note(std::string(library.name) + " is left out: " + dlerror());
      continue;
    }
    const Malloc calls{
        reinterpret_cast<decltype(Malloc::allocate)>(checked(dlsym(loaded, library.allocate))),
        reinterpret_cast<decltype(Malloc::release)>(checked(dlsym(loaded, library.release)))};
    entrants.push_back(enter(library.name, calls));
  }
}

}  // namespace bench::pool
