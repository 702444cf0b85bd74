#include "runtime/base/handle_table.hpp"

#include "runtime/base/fork.hpp"

namespace mpnd {
namespace {

constinit std::mutex handles_mutex;

void renew_handles_mutex() { std::construct_at(&handles_mutex); }

}  // namespace

std::unique_lock<std::mutex> lock_handles() {
  run_in_forked_children<renew_handles_mutex>();
  return std::unique_lock(handles_mutex);
}

}  // namespace mpnd
