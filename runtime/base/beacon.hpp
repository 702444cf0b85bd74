// How `millpond stat` finds the library's state in another process, which does nothing to help. It
// searches that process's initialised data for these, so the library may be static or stripped.
#pragma once

#include <array>
#include <cstdint>

namespace mpnd {

extern const char kVersion[];

struct Beacon {
  using Mark = std::array<char, 24>;

  /// What a beacon leads to.
  struct Kind {
    Mark mark;
    uint64_t shape;  ///< Tells builds apart that lay that state out differently.
  };

  template <class... Types>
  static constexpr uint64_t shape_of() {
    uint64_t shape = 0;
    ((shape = shape * 8191 + sizeof(Types)), ...);
    return shape;
  }

  // Every version must keep these where they are.
  Kind kind;
  const Beacon* self;  ///< Tells a beacon from a stray copy of its mark.
  const void* root;
  const char* version = kVersion;
};

}  // namespace mpnd

/// Nothing in the process refers to a beacon, so the linker must be told to keep it.
#define MILLPOND_BEACON(kind, root) \
  [[gnu::used, gnu::retain]] constinit ::mpnd::Beacon beacon { kind, &beacon, &(root) }
