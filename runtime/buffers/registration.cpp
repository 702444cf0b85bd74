#include "runtime/buffers/registration.hpp"

#include <memory>
#include <mutex>

#include "runtime/base/fork.hpp"

namespace mpnd {
namespace {

/// One for all, since a registration is undone from either end. Recursive, since a hook may get a
/// buffer or release a region.
constinit std::recursive_mutex registration_mutex;

void renew_registration_mutex() { std::construct_at(&registration_mutex); }

}  // namespace

Registrar::~Registrar() {
  const std::scoped_lock lock(registration_mutex);
  while (!registered_.empty()) undo(**registered_.begin());
}

void Registrar::undo(Registrable& memory) noexcept {
  Registrable::List::Entry& entry = *memory.registrations_.find(this);
  void* registration = entry.value;
  Registrable::List::vacate(entry);
  registered_.erase(&memory);
  deregister_(memory.bytes(), registration);
}

void* Registrable::register_with(Registrar& registrar) {
  run_in_forked_children<renew_registration_mutex>();
  const std::scoped_lock lock(registration_mutex);
  if (const List::Entry* entry = registrations_.find(&registrar)) return entry->value;

  void* registration = registrar.register_(bytes_);
  try {
    List::Entry& entry = registrations_.vacancy();
    registrar.registered_.insert(this);
    List::fill(entry, registrar, registration);
  } catch (const std::bad_alloc&) {
    registrar.deregister_(bytes_, registration);
    throw;
  }
  return registration;
}

void Registrable::deregister_all() noexcept {
  if (registrations_.first() == nullptr) return;
  const std::scoped_lock lock(registration_mutex);
  for (List::Entry* entry = registrations_.first(); entry != nullptr; entry = entry->next) {
    if (Registrar* owner = entry->owner.load(std::memory_order_relaxed)) owner->undo(*this);
  }
}

}  // namespace mpnd
