// The life of a link: polled while busy, parked while idle, and lost once drained.
#include "transport/shm/shm_transport.hpp"

#include <algorithm>

#include "runtime/buffers/arena.hpp"
#include "transport/shm/lingering.hpp"

namespace mpnd::shm {
namespace {

/// Polling this many idle rings costs less than the bell would.
constexpr size_t kAlwaysPolled = 4;

}  // namespace

ShmTransport::ShmTransport(const Address& address, const Settings& settings, LinkOwner& owner)
    : segment_(settings.shm_ring_budget),
      bell_(segment_.add_record<Bell>()),
      staging_(segment_),
      owner_(owner),
      identity_(address.identity),
      hello_{.joined_barriers = join_barriers(BarrierScope::kHost),
             .from = address.bytes(),
             .job_key = job_key_of(settings.job_key),
             .bell_offset = segment_.offset_of_record(&bell_),
             .staging_offset = staging_.offset(),
             .identity_address = reinterpret_cast<uintptr_t>(&identity_)},
      direct_read_(settings.shm_direct_read != 0) {
  if (direct_read_ && settings.chosen(&Settings::shm_direct_read) && !can_read_processes()) {
    raise(MPND_ERR_UNAVAILABLE, "MPND_SHM_DIRECT_READ is on, but process_vm_readv is denied");
  }
  Arena::instance();
  listener_.listen(identity_.name);
  epoll_.watch(listener_.descriptor());
}

ShmTransport::~ShmTransport() { reap_lingering(); }

std::string ShmTransport::probe() {
  Arena::instance();
  Socket().listen(Address::fresh().identity.name);
  return fmt::format(
      "memfd rings; process_vm_readv {}; membarrier {}",
      can_read_processes() ? "works" : "is denied, so large messages need the sender's progress",
      join_barriers(BarrierScope::kHost) ? "works" : "is denied, so sleepers wake now and then");
}

std::unique_ptr<ShmLink> ShmTransport::connect(const Address& address) {
  auto link = std::make_unique<ShmLink>(*this, address.identity);
  link->sockets_.emplace_back();
  greet(*link);
  return link;
}

void ShmTransport::enlist(ShmLink& link) {
  // Moving a link from one list to another must not fail.
  for (auto* list : {&active_, &parked_, &shy_, &ending_}) {
    list->reserve(std::bit_ceil(links_.size() + 1));
  }
  links_[link.peer_.name] = &link;
  shy_.push_back(&link);
}

void ShmTransport::delist(ShmLink& link) noexcept {
  for (auto* list : {&active_, &parked_, &shy_, &ending_}) std::erase(*list, &link);
  for (const Socket& socket : link.sockets_) epoll_.unwatch(socket.descriptor());
  links_.erase(link.peer_.name);
}

void ShmTransport::end(ShmLink& link, ShmLink::Ending ending) {
  if (!link.ending_) ending_.push_back(&link);
  link.ending_ = std::move(ending);
  std::erase(shy_, &link);
  for (const Socket& socket : link.sockets_) epoll_.unwatch(socket.descriptor());
  if (link.ending_->status != MPND_ERR_PEER_LOST || !link.ending_->peer_gone) {
    for (auto* list : {&active_, &parked_}) std::erase(*list, &link);
  }
  service_due_ = true;
}

bool ShmTransport::service() {
  service_due_ = false;
  greet_shy();
  hear_sockets();
  park_idle();
  unpark_stirred();
  return report_losses();
}

bool ShmTransport::report_losses() {
  bool lost = false;
  for (ShmLink* link : std::vector(ending_)) {
    if (link->has_frame() && std::ranges::count(active_, link) != 0) {
      service_due_ = true;
      continue;
    }
    for (auto* list : {&active_, &parked_}) std::erase(*list, link);
    if (const auto ending = link->ending_) owner_.lose(*link, ending->status, ending->reason);
    std::erase(ending_, link);  // Last, so that a report that raises is made again.
    lost = true;
  }
  return lost;
}

void ShmTransport::park(ShmLink& link) {
  link.inbound_->state.parked.ask();
  parked_.push_back(&link);
}

void ShmTransport::park_idle() {
  if (active_.size() <= kAlwaysPolled) return;
  std::erase_if(active_, [&](ShmLink* link) {
    const uint32_t tail = link->reader_.tail();
    const bool idle = std::exchange(link->tail_at_last_sweep_, tail) == tail;
    if (idle) park(*link);
    return idle;
  });
}

/// Also the slow sweep, which finds a frame whose writer missed that its ring was being parked.
void ShmTransport::unpark_stirred() noexcept {
  std::erase_if(parked_, [&](ShmLink* link) {
    Attention& parked = link->inbound_->state.parked;
    if (!parked.taken() && !link->has_frame()) return false;
    parked.withdraw();
    active_.push_back(link);
    return true;
  });
}

Rest ShmTransport::arm(bool thorough) {
  for (ShmLink* link : active_) park(*link);
  active_.clear();
  bool fence_reaches_all = shy_.empty();
  for (const auto& [name, link] : links_) {
    if (link->ending_) continue;
    if (link->blocked_) link->state_.full.ask();
    fence_reaches_all &= !link->inbound_ || link->inbound_->joined_barriers;
  }
  bell_.doze();
  const bool fenced = thorough && fence_reaches_all && heavy_fence(BarrierScope::kHost);
  unpark_stirred();
  if (!active_.empty() || service_due_) return Rest::kNone;
  return fenced ? Rest::kSleep : Rest::kNap;
}

void ShmTransport::disarm() noexcept { bell_.wake(); }

}  // namespace mpnd::shm
