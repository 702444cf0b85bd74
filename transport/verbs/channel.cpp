#include "transport/verbs/channel.hpp"

#include <atomic>
#include <chrono>
#include <cstdio>

#include "transport/verbs/nic.hpp"

namespace mpnd::verbs {
namespace {

constexpr uint8_t kCreditEvery = kCreditWindow / 2;

static_assert(2 * kSignalEvery + net::kTransferShare <= kSendQueueDepth);

/// A device does not say how much it can carry inline, only whether it can carry what is asked.
QueuePair make_queue_pair(const Nic& nic, void* context, uint32_t& inline_max) {
  for (uint32_t wanted = 256;; wanted /= 2) {
    ibv_qp_init_attr attributes{
        .qp_context = context,
        .send_cq = nic.completion_queue(),
        .recv_cq = nic.completion_queue(),
        .srq = nic.receive_queue(),
        .cap = {.max_send_wr = kSendQueueDepth, .max_send_sge = 1, .max_inline_data = wanted},
        .qp_type = IBV_QPT_RC};
    ibv_qp* queue_pair = ibv_create_qp(nic.domain(), &attributes);
    inline_max = wanted;
    if (queue_pair != nullptr || wanted <= 16) return QueuePair(made(queue_pair, "ibv_create_qp"));
  }
}

void aim(ibv_send_wr& request, Place place) noexcept {
  request.wr.rdma = {place.address, static_cast<uint32_t>(place.key)};
}

}  // namespace

RcChannel::RcChannel(Nic& nic, uint64_t token)
    : nic_(nic), token_(token), record_(nic.records().allocate()) {
  queue_pair_ = make_queue_pair(nic, this, inline_max_);
  number_ = queue_pair_->qp_num;
  nic_.enlist(*this);
}

RcChannel::~RcChannel() {
  drain();
  queue_pair_.reset();
  retire(posted_, false);
  nic_.delist(*this);
}

/// Destroying a queue pair may discard its completions, and so lose receives of the shared queue
/// for good. In the error state it gives them all back first.
void RcChannel::drain() noexcept {
  using namespace std::chrono;
  nic_.ring();
  const bool connected = std::exchange(state_, State::kFailed) != State::kConnecting;
  ibv_qp_attr attributes{.qp_state = IBV_QPS_ERR};
  if (!connected || ibv_modify_qp(queue_pair(), &attributes, IBV_QP_STATE) != 0) return;
  // Not every device tells of the last receive.
  const auto deadline = steady_clock::now() + milliseconds(1);
  while (!receives_drained_ && steady_clock::now() < deadline) nic_.hear_device();
  while (nic_.gather()) continue;
}

ibv_send_wr& RcChannel::post(ibv_wr_opcode opcode, const net::Work& work, Debt debt,
                             bool signal) noexcept {
  ibv_send_wr& request = nic_.chain(*this);
  debts_[posted_ % kSendQueueDepth] = debt;
  request.wr_id = posted_++;
  request.opcode = opcode;
  request.send_flags = work.memory == nullptr ? IBV_SEND_INLINE : 0;
  if (signal || posted_ - signalled_ >= kSignalEvery) {
    request.send_flags |= IBV_SEND_SIGNALED;
    signalled_ = posted_;
    nic_.note_signalled(*this);
    ++nic_.counters().signalled_posts;
  }
  *request.sg_list = segment_of(work);
  return request;
}

bool RcChannel::send(const net::Work& packet) noexcept {
  const auto in_flight = static_cast<uint8_t>(
      packets_sent_ - std::atomic_ref(*record_).load(std::memory_order_relaxed));
  if (state_ != State::kOpen || !has_room() || in_flight >= kCreditWindow) return false;
  ++packets_sent_;
  // Immediate data says that we are out of credit, and may be asleep when more comes.
  const ibv_wr_opcode opcode = in_flight + 1 == kCreditWindow ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
  if (packet.bytes.size() <= inline_max_) {
    post(opcode, {packet.bytes}, {}, false);
    nic_.free_on_ringing(packet.id);
  } else {
    post(opcode, packet, {Debt::kPacket, static_cast<uint16_t>(packet.id)}, false);
    if (signalled_ != posted_) nic_.note_unsignalled(*this);
  }
  packets_end_ = posted_;
  return true;
}

bool RcChannel::transfer(ibv_wr_opcode opcode, const net::Work& work, Place place) noexcept {
  if (state_ != State::kOpen || !has_room()) return false;
  aim(post(opcode, work, {Debt::kTransfer, static_cast<uint16_t>(work.id)}, true), place);
  return true;
}

bool RcChannel::read(const net::Work& into, Place from) noexcept {
  return transfer(IBV_WR_RDMA_READ, into, from);
}

bool RcChannel::write(const net::Work& from, Place into) noexcept {
  return transfer(IBV_WR_RDMA_WRITE, from, into);
}

/// The NIC sees to it that staging never runs dry, so there is no need to hurry.
void RcChannel::flush(bool /*hurry*/) noexcept { nic_.ring(); }

bool RcChannel::settle() noexcept {
  if (signalled_ < packets_end_) signal_soon();
  return retired_ >= packets_end_;
}

void RcChannel::signal_soon() noexcept {
  owes_signal_ = true;
  nic_.note_signalled(*this);
  write_credit();
}

/// Does so if it is due. Since it harms nothing, it also serves to carry a signal.
void RcChannel::write_credit() noexcept {
  const bool due = static_cast<uint8_t>(packets_received_ - packets_credited_) >= kCreditEvery;
  if (!(due || owes_wake_up_ || owes_signal_) || state_ != State::kOpen || !has_room()) return;
  packets_credited_ = packets_received_;
  // Only a write with immediate data makes a completion at the other end.
  aim(post(std::exchange(owes_wake_up_, false) ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE,
           {std::as_writable_bytes(std::span(&packets_credited_, 1))}, {},
           std::exchange(owes_signal_, false)),
      peer_record_);
  nic_.ring();
}

void RcChannel::on_receive(const ibv_wc& completion) noexcept {
  if (completion.status != IBV_WC_SUCCESS) {
    return fail("a receive failed", ibv_wc_status_str(completion.status));
  }
  if (state_ == State::kAccepted) state_ = State::kOpen;
  if (completion.opcode != IBV_WC_RECV) return;
  ++packets_received_;
  owes_wake_up_ |= (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  write_credit();
}

void RcChannel::on_completion(const ibv_wc& completion) noexcept {
  if (completion.wr_id - retired_ >= posted_ - retired_) return;
  retire(completion.wr_id, true);
  retire(completion.wr_id + 1, completion.status == IBV_WC_SUCCESS);
  if (completion.status == IBV_WC_RETRY_EXC_ERR) {
    fail("its device does not answer", "it is dead, or a link is down");
  } else if (completion.status != IBV_WC_SUCCESS) {
    fail("a post to it failed", ibv_wc_status_str(completion.status));
  }
  write_credit();
}

void RcChannel::retire(uint64_t end, bool succeeded) noexcept {
  for (; retired_ != end; ++retired_) {
    const Debt debt = debts_[retired_ % kSendQueueDepth];
    if (debt.kind == Debt::kPacket) nic_.tell({News::kSent, debt.id});
    if (debt.kind == Debt::kTransfer) nic_.tell({News::kTransferred, debt.id, succeeded, this});
  }
}

void RcChannel::fail(const char* what, const char* detail) noexcept {
  if (std::exchange(state_, State::kFailed) == State::kFailed) return;
  std::snprintf(failure_.data(), failure_.size(), "%s: %s", what, detail);
  nic_.tell({.kind = News::kBroken, .channel = this});
}

}  // namespace mpnd::verbs
