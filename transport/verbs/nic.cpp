#include "transport/verbs/nic.hpp"

#include <bit>
#include <utility>

namespace mpnd::verbs {
namespace {

constexpr uint32_t kStagedPackets = 128;
constexpr uint32_t kStagedShare = 64;
constexpr uint32_t kReceives = 256;
constexpr int kFirstCompletions = 2048;
/// Marks a receive's id. A failed completion does not say what its request was.
constexpr uint64_t kReceiveMark = uint64_t{1} << 63;

static_assert(kSignalEvery < kStagedShare && kCreditWindow < kReceives);

}  // namespace

Nic::Nic(const net::Wishes& wishes)
    : port_(wishes),
      counters_(*wishes.counters),
      resend_after_(wishes.resend_after_ns),
      domain_(made(ibv_alloc_pd(port_.context.get()), "ibv_alloc_pd")),
      wake_ups_(made(ibv_create_comp_channel(port_.context.get()), "ibv_create_comp_channel")),
      completions_(
          made(ibv_create_cq(port_.context.get(), kFirstCompletions, nullptr, wake_ups_.get(), 0),
               "ibv_create_cq")),
      records_(domain()) {
  if (port_.device.max_srq_wr < static_cast<int>(kReceives)) {
    raise(MPND_ERR_UNAVAILABLE, "{} has no shared receive queues", port_.description);
  }
  ibv_srq_init_attr shape{.attr = {.max_wr = kReceives, .max_sge = 1}};
  receives_.reset(made(ibv_create_srq(domain(), &shape), "ibv_create_srq"));
  unsignalled_.reserve(kStagedPackets);
  watch_events();
  traits = {.description = port_.description,
            .interface = port_.interface,
            .packet_max = 8192 + 64,
            .sends = kStagedPackets,
            .send_share = kStagedShare,
            .receives = kReceives,
            .transfer_max = port_.device.vendor_id == net::kSoftRoceVendor
                                ? net::kSoftRocePiece
                                : std::min<size_t>(port_.attributes.max_msg_sz, 1 << 30),
            .register_from = 256 << 10,
            .registers_local = true,
            .autonomous = true};
}

std::unique_ptr<net::Registration> Nic::enrol(std::span<std::byte> memory, unsigned rights) {
  return std::make_unique<Registered>(domain(), memory, rights);
}

std::unique_ptr<net::Channel> Nic::open(uint64_t token) {
  return std::make_unique<RcChannel>(*this, token);
}

void Nic::enlist(RcChannel& channel) {
  const size_t channels = by_token_.size() + 1;
  news_.reserve(std::bit_ceil(kReceives + kStagedPackets + net::kMostTransfers + channels));
  // When a queue pair fails, every one of its posts completes. A queue that cannot grow still has
  // room for all but the failure of many busy ones at once.
  if (const size_t most = kReceives + channels * kSendQueueDepth;
      std::cmp_greater(most, completions_->cqe) && completions_->cqe < port_.device.max_cqe) {
    ibv_resize_cq(completion_queue(), std::min(2 * completions_->cqe, port_.device.max_cqe));
  }
  by_token_[channel.token()] = &channel;
  try {
    by_number_[channel.number()] = &channel;
  } catch (...) {
    by_token_.erase(channel.token());
    throw;
  }
}

void Nic::delist(RcChannel& channel) noexcept {
  by_token_.erase(channel.token());
  by_number_.erase(channel.number());
  std::erase(unsignalled_, &channel);
  std::erase_if(news_, [&](const News& news) { return news.channel == &channel; });
}

size_t Nic::receive(std::span<const net::Work> buffers) noexcept {
  constexpr size_t kBatch = 64;
  std::array<ibv_recv_wr, kBatch> requests;
  std::array<ibv_sge, kBatch> segments;
  size_t taken = 0;
  while (const size_t count = std::min(buffers.size() - taken, kBatch)) {
    for (size_t index = 0; index < count; ++index) {
      const net::Work& buffer = buffers[taken + index];
      segments[index] = segment_of(buffer);
      requests[index] = {kReceiveMark | buffer.id,
                         index + 1 < count ? &requests[index + 1] : nullptr, &segments[index], 1};
    }
    ibv_recv_wr* refused = nullptr;
    if (ibv_post_srq_recv(receive_queue(), requests.data(), &refused) != 0) {
      return taken + (refused - requests.data());
    }
    taken += count;
  }
  return taken;
}

bool Nic::gather() noexcept {
  std::array<ibv_wc, 32> batch;
  const int count = ibv_poll_cq(completion_queue(), batch.size(), batch.data());
  if (count < 0) fail_all("its completion queue has failed");
  for (const ibv_wc& completion : std::span(batch).first(std::max(count, 0))) {
    const auto found = by_number_.find(completion.qp_num);
    RcChannel* channel = found != by_number_.end() ? found->second : nullptr;
    if ((completion.wr_id & kReceiveMark) != 0) {
      const bool is_packet =
          completion.status == IBV_WC_SUCCESS && completion.opcode == IBV_WC_RECV;
      tell({News::kReceived, static_cast<uint32_t>(completion.wr_id),
            is_packet ? completion.byte_len : 0});
      if (channel != nullptr) channel->on_receive(completion);
    } else if (channel != nullptr) {
      channel->on_completion(completion);
    }
  }
  return count == static_cast<int>(batch.size());
}

void Nic::poll(net::Completions& completions) noexcept {
  gather();
  for (const News& news : news_) {
    switch (news.kind) {
      case News::kReceived:
        completions.received(news.id, news.value);
        break;
      case News::kSent:
        completions.sent(news.id);
        break;
      case News::kTransferred:
        completions.transferred(news.id, news.value != 0);
        break;
      case News::kBroken:
        completions.broken(news.channel->token(), news.channel->failure());
    }
  }
  news_.clear();
}

ibv_send_wr& Nic::chain(RcChannel& channel) noexcept {
  if (chained_ != &channel || chain_length_ == kLongestChain) ring();
  chained_ = &channel;
  const size_t index = chain_length_++;
  if (index > 0) chain_[index - 1].next = &chain_[index];
  return chain_[index] = {.sg_list = &segments_[index], .num_sge = 1};
}

void Nic::ring() noexcept {
  if (std::exchange(chain_length_, 0) == 0) return;
  ++counters_.doorbells;
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(chained_->queue_pair(), chain_.data(), &refused)) {
    chained_->fail("the device refused a post to it", std::strerror(error));
  }
  for (const uint32_t id : std::span(inline_ids_).first(std::exchange(inline_count_, 0))) {
    tell({News::kSent, id});
  }
}

/// A channel that falls idle keeps the packets since its last signal, so many could use up staging.
void Nic::note_unsignalled(RcChannel& channel) noexcept {
  unsignalled_.push_back(&channel);
  if (unsignalled_.size() < kStagedPackets / 2) return;
  // Signalling takes a channel out of the list.
  while (!unsignalled_.empty()) unsignalled_.back()->signal_soon();
}

}  // namespace mpnd::verbs

extern "C" [[gnu::visibility("default")]] const mpnd::net::Plugin mpnd_plugin{
    MILLPOND_VERSION, [](const mpnd::net::Wishes& wishes) -> std::unique_ptr<mpnd::net::Device> {
      return std::make_unique<mpnd::verbs::Nic>(wishes);
    }};
