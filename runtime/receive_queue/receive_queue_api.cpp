#include "runtime/base/any_policy.hpp"
#include "runtime/base/handle_table.hpp"
#include "runtime/receive_queue/receive_queue.hpp"

namespace mpnd {
namespace {

struct Receives {
  Receives(uint32_t depth, const mpnd_receive_queue_attributes& attributes)
      : hooks(attributes),
        queue(attributes.single_owner,
              ReceiveLimits{depth, std::max(attributes.max_segments, 1U), attributes.low_water}) {
    if ((attributes.low_water != 0) != (attributes.running_low != nullptr)) {
      raise(MPND_ERR_ARGUMENT, "set both low_water and running_low, or neither");
    }
  }

  mpnd_receive_queue_attributes hooks;
  AnyPolicy<ReceiveQueue> queue;
};

constexpr const char* kKind = "receive queue";
constinit HandleTable<Receives, mpnd_receive_queue> receive_queues;

/// Calls `use` with the queue and its hooks.
template <class Use>
[[gnu::always_inline]] inline mpnd_status with_receives(mpnd_receive_queue queue,
                                                        Use&& use) noexcept {
  return guarded([&] {
    Receives& found = receive_queues.at(queue, kKind);
    return found.queue.visit([&](auto& receives) { return use(receives, found.hooks); });
  });
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_receive_queue_create(uint32_t depth,
                                      const mpnd_receive_queue_attributes* attributes,
                                      mpnd_receive_queue* queue) {
  return guarded([&] {
    mpnd_receive_queue& result = required(queue, "queue") = nullptr;
    result =
        receive_queues.add(std::make_unique<Receives>(depth, read_attributes(attributes)), kKind);
  });
}

mpnd_status mpnd_receive_queue_destroy(mpnd_receive_queue queue) {
  return guarded([&] { receive_queues.remove(queue, kKind); });
}

[[gnu::flatten]] mpnd_status mpnd_receive_queue_post(mpnd_receive_queue queue,
                                                     const mpnd_receive_entry* entries,
                                                     size_t count, size_t* posted) {
  if (posted != nullptr) *posted = 0;
  return with_receives(queue, [&](auto& receives, const auto& hooks) {
    if (count != 0) required(entries, "entries");
    const auto ring = [&](size_t published) {
      if (posted != nullptr) *posted = published;
      if (hooks.doorbell != nullptr) hooks.doorbell(hooks.context, queue, published);
    };
    return receives.post({entries, count}, ring).status;
  });
}

[[gnu::flatten]] mpnd_status mpnd_receive_queue_take(mpnd_receive_queue queue,
                                                     mpnd_receive_entry* entry) {
  return with_receives(queue, [&](auto& receives, const auto&) {
    mpnd_receive_entry& result = required(entry, "entry");
    const std::optional<mpnd_receive_entry> taken = receives.take();
    if (!taken)
      return fail_routinely(MPND_ERR_EMPTY, "no receive is waiting to be taken; post some");
    result = *taken;
    return MPND_OK;
  });
}

[[gnu::flatten]] mpnd_status mpnd_receive_queue_complete(mpnd_receive_queue queue, uint32_t slot,
                                                         void** context) {
  return with_receives(queue, [&](auto& receives, const auto& hooks) {
    void* unwanted = nullptr;
    return receives.complete(slot, context != nullptr ? *context : unwanted,
                             [&] { hooks.running_low(hooks.context, queue); });
  });
}

mpnd_status mpnd_receive_queue_query(mpnd_receive_queue queue, mpnd_receive_queue_info* info) {
  return with_receives(queue, [&](auto& receives, const auto&) {
    required(info, "info") = {receives.limits().depth, receives.limits().max_segments,
                              receives.held()};
  });
}
