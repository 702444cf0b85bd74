// A forked child has only the forking thread, so a lock that another held would stay held.
#pragma once

#include <pthread.h>

#include <new>

namespace mpnd {

/// From now on, every fork calls `Before`, and then `InParent` and `InChild`, each in its process.
/// The first two may be null. Repeating this does nothing.
template <void (*Before)(), void (*InParent)(), void (*InChild)()>
void run_around_forks() {
  [[maybe_unused]] static const bool registered = [] {
    if (pthread_atfork(Before, InParent, InChild) != 0) throw std::bad_alloc();
    return true;
  }();
}

template <void (*Reset)()>
void run_in_forked_children() {
  run_around_forks<nullptr, nullptr, Reset>();
}

}  // namespace mpnd
