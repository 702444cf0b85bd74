#pragma once

#include <pthread.h>

#include <new>

namespace mpnd {

/// From now on, the child of every fork starts by calling `Reset`. Repeating this does nothing.
template <void (*Reset)()>
void run_in_forked_children() {
  [[maybe_unused]] static const bool registered = [] {
    if (pthread_atfork(nullptr, nullptr, Reset) != 0) throw std::bad_alloc();
    return true;
  }();
}

}  // namespace mpnd
