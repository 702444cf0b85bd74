// Connecting a channel through rdma_cm, which finds the path and the GID. Only the end that leads
// calls, so two ends that start at once make one connection. The queue pair is our own, and we take
// it through its states with the attributes that rdma_cm supplies.
#include <bit>
#include <cmath>
#include <system_error>

#include "transport/verbs/nic.hpp"

namespace mpnd::verbs {
namespace {

constexpr int kResolveTimeoutMs = 10'000;
constexpr int kMostReadsAtOnce = net::kTransferShare;
/// Soft-RoCE takes 7 to mean for ever...
constexpr uint8_t kRetries = 6;
/// ...as every device does here: a peer that has no receive for now is only busy.
constexpr uint8_t kNotReadyRetries = 7;
/// The code for 0.64 ms.
constexpr uint8_t kNotReadyPause = 12;

/// A time-out is 4096 ns times a power of two.
uint8_t timeout_code(uint64_t nanoseconds) {
  return static_cast<uint8_t>(std::lround(std::log2(static_cast<double>(nanoseconds) / 4096)));
}

}  // namespace

net::Card RcChannel::card() const {
  return std::bit_cast<net::Card>(nic_.port().listener->route.addr.src_storage);
}

void RcChannel::connect(const net::Card& peer, uint64_t token, bool leads) {
  if (!leads) return;
  if (id_) raise(MPND_ERR_PROTOCOL, "it called though it was ours to call");
  peer_token_ = token;
  id_ = new_id(nic_.port().events.get(), this);
  sockaddr_storage from = nic_.port().interface.address;
  auto to = std::bit_cast<sockaddr_storage>(peer);
  check(rdma_resolve_addr(id_.get(), reinterpret_cast<sockaddr*>(&from),
                          reinterpret_cast<sockaddr*>(&to), kResolveTimeoutMs),
        "finding its RDMA port");
}

bool RcChannel::answer(ConnectionId& id) noexcept {
  if (id_ || state_ != State::kConnecting) return false;
  id_ = std::move(id);
  id_->context = this;
  return true;
}

void RcChannel::advance(const Step& step) noexcept {
  if (state_ == State::kFailed) return;
  if (guarded([&] { take_step(step); }) != MPND_OK) fail("rdma_cm", mpnd_last_error());
}

void RcChannel::take_step(const Step& step) {
  const Introduction ours{peer_token_, nic_.records().place_of(record_)};
  rdma_conn_param offer = terms(ours);
  switch (step.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return check(rdma_resolve_route(id_.get(), kResolveTimeoutMs), "finding a route");
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return check(rdma_connect(id_.get(), &offer), "calling");
    case RDMA_CM_EVENT_CONNECT_REQUEST:
      make_ready(step);
      state_ = State::kAccepted;
      offer.responder_resources =
          std::min(offer.responder_resources, step.offered.responder_resources);
      offer.initiator_depth = std::min(offer.initiator_depth, step.offered.initiator_depth);
      return check(rdma_accept(id_.get(), &offer), "accepting");
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      make_ready(step);
      state_ = State::kOpen;
      check(rdma_establish(id_.get()), "confirming");
      // Should that be lost, the device repeats this write far sooner than rdma_cm would it.
      owes_wake_up_ = true;
      return write_credit();
    case RDMA_CM_EVENT_ESTABLISHED:
      state_ = State::kOpen;
      return;
    case RDMA_CM_EVENT_DISCONNECTED:  // The lifeline tells of that, and why.
    case RDMA_CM_EVENT_TIMEWAIT_EXIT:
    case RDMA_CM_EVENT_ADDR_CHANGE:
      return;
    case RDMA_CM_EVENT_REJECTED:
      raise(MPND_ERR_PEER_LOST, "it has closed its endpoint, or refused (reason {})", step.status);
    default:
      raise(MPND_ERR_PEER_LOST, "its RDMA port cannot be reached ({}: {})",
            rdma_event_str(step.type), std::system_category().message(std::abs(step.status)));
  }
}

rdma_conn_param RcChannel::terms(const Introduction& introduction) const noexcept {
  const ibv_device_attr& device = nic_.port().device;
  return {.private_data = &introduction,
          .private_data_len = sizeof introduction,
          .responder_resources =
              static_cast<uint8_t>(std::min(device.max_qp_rd_atom, kMostReadsAtOnce)),
          .initiator_depth =
              static_cast<uint8_t>(std::min(device.max_qp_init_rd_atom, kMostReadsAtOnce)),
          .retry_count = kRetries,
          .rnr_retry_count = kNotReadyRetries,
          .srq = 1,
          .qp_num = number_};
}

void RcChannel::make_ready(const Step& step) {
  peer_record_ = step.introduction.record;
  const rdma_conn_param most = terms(step.introduction);
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    ibv_qp_attr attributes{.qp_state = state};
    int mask = 0;
    check(rdma_init_qp_attr(id_.get(), &attributes, &mask), "rdma_init_qp_attr");
    // The mask picks those that the state takes.
    attributes.qp_access_flags = IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE;
    attributes.max_dest_rd_atomic =
        std::min(attributes.max_dest_rd_atomic, most.responder_resources);
    attributes.max_rd_atomic = std::min(attributes.max_rd_atomic, most.initiator_depth);
    attributes.min_rnr_timer = kNotReadyPause;
    attributes.timeout = timeout_code(nic_.resend_after());
    check(ibv_modify_qp(queue_pair(), &attributes, mask), "ibv_modify_qp");
  }
}

}  // namespace mpnd::verbs
