#include "messaging/protocol/handover.hpp"

#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/transfer.hpp"
#include "runtime/buffers/buffers.hpp"

namespace mpnd {
namespace {

/// The program's request completes when the loan leaves, or is taken; the loan itself goes on.
void lend(Endpoint& endpoint, Peer& peer, Request& send, Request& loan, size_t capacity) noexcept {
  loan.event = send.event;
  loan.flags = send.flags;
  loan.traits |= Request::kLoan;
  loan.extras().owned = static_cast<std::byte*>(send.event.buffer);
  loan.extras().owned_size = capacity;
  add_child(send, loan);
  gather(endpoint, send, MPND_OK);
  peer.loaned_bytes += capacity;
  endpoint.statistics.loaned_bytes += capacity;
  ++endpoint.statistics.loans_made;
  submit(endpoint, peer, loan);
}

}  // namespace

std::byte* required_buffer(size_t size) {
  void* buffer = nullptr;
  const mpnd_status status = mpnd_buffer_get(size, &buffer);
  if (status != MPND_OK) raise(status, "{}", mpnd_last_error());
  return static_cast<std::byte*>(buffer);
}

void give(Endpoint& endpoint, Peer& peer, Draft send) {
  void* const given = send->event.buffer;
  const size_t length = send->event.capacity;
  const auto taken = endpoint.taken.find(given);
  const bool borrowed = taken && taken->loan != 0;
  size_t capacity = borrowed ? taken->capacity : held_capacity(given);
  if (!borrowed && capacity == 0) {
    const mpnd_status why = mpnd_buffer_capacity(given, &capacity);
    raise(why, "{}; give one from mpnd_buffer_get or from a take", mpnd_last_error());
  }
  if (length > capacity) {
    raise(MPND_ERR_RANGE, "cannot give {} bytes of a buffer that has {}", length, capacity);
  }
  if (borrowed) {
    send->event.buffer = send->extras().owned = required_buffer(length);
    send->write(0, bytes_at(given, length));
    capacity = held_capacity(send->event.buffer);
  }
  const bool lends =
      peer.link->mappable(peer.link->describe(bytes_at(send->event.buffer, length))) &&
      within(peer.loaned_bytes, capacity, endpoint.settings.loans_max);
  Request* loan =
      lends ? &new_inner_request(endpoint, MPND_OP_SEND, peer.id, nullptr, length) : nullptr;

  if (borrowed) endpoint.taken.release(given);
  if (taken && !borrowed) endpoint.taken.forget(given);
  send->extras().owned = lends ? nullptr : static_cast<std::byte*>(send->event.buffer);
  lends ? lend(endpoint, peer, send.keep(), *loan, capacity) : submit(endpoint, peer, send.keep());
}

bool find_buffer(Endpoint& endpoint, Peer& peer, Request& take, const Arrival& arrival) {
  const Origin& origin = arrival.origin;
  const bool loan = (origin.flags & Envelope::kLoan) != 0;
  std::byte* const lent = loan ? peer.link->map(origin.place, arrival.length) : nullptr;
  if (lent != nullptr) {
    endpoint.taken.add(lent, {arrival.length, origin.handle, peer.id});
    if ((origin.flags & Envelope::kSynchronous) != 0) {
      answer(endpoint, peer, Done{origin.handle, MPND_PENDING});
    }
    take.event.buffer = lent;
  } else {
    std::unique_ptr<std::byte, decltype(&put_buffer)> own(required_buffer(arrival.length),
                                                          put_buffer);
    endpoint.taken.add(own.get(), {arrival.length});
    take.event.buffer = own.release();
  }
  take.event.capacity = arrival.length;
  return lent != nullptr;
}

int return_loans(Endpoint& endpoint) noexcept {
  int loans = 0;
  for (; const auto entry = endpoint.taken.next_returned(); ++loans) {
    dismiss(endpoint, *endpoint.peers[entry->lender],
            {.handle = entry->loan, .flags = Envelope::kLoan}, MPND_OK);
  }
  return loans;
}

}  // namespace mpnd
