#include "messaging/waiting/lifetime.hpp"

#include <sys/eventfd.h>

#include <csignal>
#include <mutex>

#include "messaging/protocol/exposure.hpp"
#include "messaging/protocol/handover.hpp"
#include "messaging/protocol/outbox.hpp"
#include "messaging/protocol/peers.hpp"
#include "messaging/protocol/receive.hpp"
#include "messaging/protocol/routes.hpp"
#include "messaging/waiting/sleep.hpp"
#include "messaging/waiting/wait.hpp"

namespace mpnd {
namespace {

/// Messages that peers may send on credit when the budget is spent: those of 1,024 usual windows.
constexpr size_t kMostOnCredit = 1024 * kUsualWindow / cost_of(0);

constexpr std::chrono::microseconds kShortestNap{8};
constexpr std::chrono::microseconds kLongestNap{1000};

/// Stays out of the way for as long as the program keeps calling. A program that has left it work
/// may be spinning on memory that a peer is to change, and so is not kept waiting the next time.
void make_progress_for_program(Endpoint& endpoint) noexcept {
  Sharing& sharing = *endpoint.sharing;
  for (auto nap = kLongestNap; !sharing.stopping;) {
    const uint64_t calls = sharing.calls;
    const auto called = [&] { return sharing.calls != calls || sharing.stopping; };
    std::this_thread::sleep_for(std::exchange(nap, std::min(2 * nap, kLongestNap)));
    if (called()) continue;
    const std::scoped_lock turn(sharing.lock);
    if (!called()) sleep_with_outside(endpoint);
    const auto relieved = [&, work = endpoint.work] {
      if (called()) return true;
      if (endpoint.work != work) nap = kShortestNap;
      return false;
    };
    guarded([&] { wait(endpoint, MPND_FOREVER, relieved); });  // The program's next wait says why.
  }
}

/// A loan needs no waiting for: the peer can take it even after we have gone.
bool is_delivered(Peer& peer) noexcept {
  if (has_unsent(peer) || !peer.receiving.empty()) return false;
  for (Request& request : peer.awaiting) {
    if (!request.has(Request::kLoan) || request.extras().parent != nullptr) return false;
  }
  return true;
}

}  // namespace

Endpoint::Endpoint(const Settings& endpoint_settings, bool shared, bool local)
    : sharing(shared ? std::make_unique<Sharing>() : nullptr),
      requests("requests", endpoint_settings.requests_max, endpoint_settings),
      settings(endpoint_settings),
      network(open_network(*this, local)),
      shm(address, settings, *this),
      messages("unexpected messages", settings.unexpected_max / sizeof(Message) + kMostOnCredit,
               settings),
      unexpected(settings.unexpected_max / 8, settings) {
  if (shared) kick = {eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd"};
}

Endpoint::~Endpoint() {
  for (const auto& peer : used) peer->link.reset();
  requests.for_each_held([&](auto slot) { requests.put(slot.handle); });
}

void start_progress_thread(Endpoint& endpoint) {
  // The new thread inherits this mask, so none of the program's signals goes to it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const mpnd_status status = guarded([&] {
    endpoint.sharing->progress_thread = std::thread(make_progress_for_program, std::ref(endpoint));
  });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (status != MPND_OK) raise(status, "starting the progress thread: {}", mpnd_last_error());
}

void stop_progress_thread(Endpoint& endpoint) noexcept {
  Sharing* sharing = endpoint.sharing.get();
  if (sharing == nullptr || !sharing->progress_thread.joinable()) return;
  {
    const std::scoped_lock turn(sharing->lock);
    sharing->stopping = true;
    kick(endpoint);
  }
  sharing->progress_thread.join();
}

mpnd_status wind_down(Endpoint& endpoint) noexcept {
  endpoint.closing = true;
  if (endpoint.closes_silently)
    endpoint.requests.for_each_held([](auto slot) { silence(*slot.object); });
  for (const auto& [key, exposure] : endpoint.exposures) shut(exposure);
  endpoint.messages.for_each_held([&](auto slot) { refuse(endpoint, *slot.object); });
  const mpnd_status delivery = guarded([&] {
    for (Posted* receive : endpoint.posted.all()) {
      end_posted(endpoint, static_cast<Request&>(*receive), MPND_ERR_CANCELLED);
    }
    const auto delivered = [&] {
      return std::ranges::all_of(endpoint.used, [](Peer* peer) { return is_delivered(*peer); }) &&
             (!endpoint.network || endpoint.network->leave());
    };
    return wait(endpoint, endpoint.settings.close_timeout_ns, delivered) ? MPND_OK
                                                                         : MPND_ERR_TIMEOUT;
  });
  // Callbacks may connect to further peers.
  for (size_t index = 0; index < endpoint.used.size(); ++index) {
    Peer& peer = *endpoint.used[index];
    if (!peer.lost()) {
      guarded([&] { lose_peer(endpoint, peer, MPND_ERR_PEER_LOST, "this endpoint has closed"); });
    }
    run_callbacks(endpoint);
  }
  run_callbacks(endpoint);
  endpoint.taken.release_all();
  if (delivery != MPND_ERR_TIMEOUT) return delivery;
  return fail(MPND_ERR_TIMEOUT, "not all that was sent was received within MPND_CLOSE_TIMEOUT");
}

}  // namespace mpnd
