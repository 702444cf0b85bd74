#include "transport/ofi/completion_queue.hpp"

#include <array>
#include <cerrno>

// The net provider of 1.17 needs a wait set, which 2.x deprecates.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

namespace mpnd::ofi {
namespace {

/// Up to 2.0 at least, the TCP provider takes a caller's hang-up for whatever errno was left at. If
/// that is EAGAIN, it stops watching the socket and never closes it.
void forget_errno() noexcept { errno = 0; }

}  // namespace

CompletionQueue::CompletionQueue(const fi_info& info, fid_fabric& fabric, fid_domain& domain,
                                 size_t size, Waiting waiting)
    : fabric_(fabric) {
  fi_cq_attr attributes{.size = size, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
  if (waiting == Waiting::kNever) {
    attributes.wait_obj = FI_WAIT_NONE;
  } else if (is_net_provider(info)) {
    // Its fi_trywait does nothing, so that its descriptor would stay readable for ever.
    fi_wait_attr by_descriptor{.wait_obj = FI_WAIT_FD};
    wait_set_ = opened<fid_wait>(
        "fi_wait_open", [&](auto** made) { return fi_wait_open(&fabric, &by_descriptor, made); });
    attributes.wait_obj = FI_WAIT_SET;
    attributes.wait_set = wait_set_.get();
  }
  queue_ = opened<fid_cq>("fi_cq_open", [&](auto** made) {
    if (fi_cq_open(&domain, &attributes, made, nullptr) == 0) return 0;
    attributes.wait_obj = FI_WAIT_NONE;
    return fi_cq_open(&domain, &attributes, made, nullptr);
  });
  if (attributes.wait_obj == FI_WAIT_NONE || fi_control(id(), FI_GETWAIT, &descriptor_) != 0) {
    descriptor_ = -1;
  }
}

void CompletionQueue::read(std::vector<Completion>& done) noexcept {
  const LeakyCall leaky;
  std::array<fi_cq_msg_entry, 32> entries;
  for (;;) {
    forget_errno();
    const ssize_t count = fi_cq_read(queue_.get(), entries.data(), entries.size());
    for (const auto& entry : std::span(entries).first(std::max<ssize_t>(count, 0))) {
      done.push_back({entry.op_context, entry.len});
    }
    if (count == std::ssize(entries)) continue;
    if (count != -FI_EAVAIL) return;
    // A later library's entry is longer than the one that our headers know.
    std::array<fi_cq_err_entry, 2> failed{};
    if (fi_cq_readerr(queue_.get(), failed.data(), 0) != 1) return;
    if (failed[0].op_context == nullptr) continue;
    done.push_back({failed[0].op_context, 0, failed[0].err != 0 ? failed[0].err : FI_EOTHER});
  }
}

Owned<fid_eq> CompletionQueue::wake_for_all_domains() const {
  if (descriptor_ < 0) return nullptr;
  fi_eq_attr attributes{.wait_obj = FI_WAIT_SET, .wait_set = wait_set_.get()};
  return opened<fid_eq>(
      "fi_eq_open", [&](auto** made) { return fi_eq_open(&fabric_, &attributes, made, nullptr); });
}

Rest CompletionQueue::arm() noexcept {
  const LeakyCall leaky;
  if (descriptor_ < 0) return Rest::kNap;
  forget_errno();
  if (wait_set_) return fi_wait(wait_set_.get(), 0) == 0 ? Rest::kNone : Rest::kSleep;
  fid* queue = id();
  const int result = fi_trywait(&fabric_, &queue, 1);
  return result == 0 ? Rest::kSleep : result == -FI_EAGAIN ? Rest::kNone : Rest::kNap;
}

}  // namespace mpnd::ofi
