// When a network peer counts as lost, and when one that we are leaving has all that we sent.
//
// The lifeline's end is the kernel's word that the peer is dead or cut off. A channel can also fail
// silently while the lifeline holds, so we probe a peer that owes us something: a busy one does not
// answer, and one that keeps answering and gets nothing has no working channel.
#include <algorithm>

#include "transport/net/network.hpp"

namespace mpnd::net {
namespace {

constexpr unsigned kProbesPerTimeout = 8;

/// A dead peer's packets may come this long after its lifeline's end.
constexpr uint64_t kGrace = 50'000'000;

/// A peer that is not running cannot acknowledge. But this much fits in what its host holds for it,
/// so once our device has done its part, and after a pause for the kernel's, we need not stay.
constexpr uint32_t kSmallTail = 64 << 10;
constexpr uint64_t kLinger = 1'000'000'000;

constexpr uint64_t kShortNap = 1'000'000;
constexpr uint64_t kLongNap = 20'000'000;

}  // namespace

void NetLink::say(Notice notice) noexcept {
  for (Lifeline& line : lines_) {
    if (!line.calling) line.say({notice});
  }
}

/// By our owner, or perhaps by another link whose packets fill the receives.
bool NetLink::is_held_up() const noexcept {
  return has_frame() || std::ranges::any_of(network_.by_token_, [&](const auto& entry) {
           return entry.second != this && entry.second->arrived_ != nullptr;
         });
}

void NetLink::heed(const Notice& notice) {
  switch (notice.kind) {
    case Notice::kProbe:
      return say({.kind = Notice::kReport, .status = is_held_up(), .position = delivered_});
    case Notice::kReport:
      acknowledge(notice.position);
      if (!std::exchange(probing_, false)) return;
      vain_probes_ = notice.status == 0 && is_owed_something() ? vain_probes_ + 1 : 0;
      if (vain_probes_ < kProbesPerTimeout) return;
      return abort(MPND_ERR_PEER_LOST,
                   "it runs, but the device has not reached it within MPND_NETWORK_TIMEOUT");
    case Notice::kLeaving:
      return end({MPND_ERR_PEER_LOST, "it closed its endpoint", true, notice.position});
    default:
      return abort(MPND_ERR_PROTOCOL, "it sent a malformed notice");
  }
}

void NetLink::abort(mpnd_status status, std::string reason) {
  end({status, std::move(reason), false});
}

void NetLink::end(Ending ending) {
  // The first reason stands, unless it let us go on delivering.
  if (ending_ && (!ending_->drains || (ending.drains && !ending.last))) return;
  ending_ = std::move(ending);
  waited_ = 0;
  network_.service_due_ = true;
}

bool NetLink::is_owed_something() const noexcept {
  return peer_token_ != 0 && (acknowledged_ != position_ || entry_ || !transfers_.empty());
}

void NetLink::age(uint64_t elapsed) noexcept {
  if (!ending_ && peer_token_ != 0 && !is_owed_something()) return;
  waited_ += elapsed;
  if (ending_ || peer_token_ == 0 || probing_ || network_.leaving_ ||
      waited_ < network_.timeout_ / kProbesPerTimeout) {
    return;
  }
  probing_ = true;
  waited_ = 0;
  say({Notice::kProbe});
}

bool NetLink::is_over() const noexcept {
  if (!ending_ || reported_) return false;
  if (!ending_->drains || network_.leaving_ || peer_token_ == 0) return true;
  if (has_frame()) return false;
  if (!ending_->last) return waited_ >= kGrace;
  return static_cast<int32_t>(delivered_ - *ending_->last) >= 0 || waited_ >= network_.timeout_;
}

void Network::broken(uint64_t token, std::string_view reason) noexcept {
  const auto found = by_token_.find(token);
  if (found == by_token_.end()) return;
  guarded([&] {
    found->second->end({MPND_ERR_PEER_LOST, fmt::format("the way to it broke: {}", reason), true});
  });
}

bool Network::age_links(uint64_t time) {
  // Time that we spent away is not the peer's fault.
  const uint64_t elapsed =
      std::min(time - std::exchange(time_, time), timeout_ / kProbesPerTimeout);
  std::vector<NetLink*> over;
  for (const auto& [token, link] : by_token_) {
    if (link->is_over()) over.push_back(link);
    link->age(link->ending_ ? std::min(elapsed, kLongNap) : elapsed);
    // Connecting takes several steps, each of which would otherwise wait for the next tick.
    const bool connecting = link->posted_ == 0 && (link->peer_token_ == 0 || link->entry_);
    service_due_ |= (connecting || link->ending_) && link->waited_ < kLongNap && !link->reported_;
  }
  for (NetLink* link : over) {
    const NetLink::Ending ending = link->ending_.value_or(NetLink::Ending{});
    const uint64_t token = link->token_;
    owner_.lose(*link, ending.status, ending.reason);
    if (by_token_.contains(token)) link->reported_ = true;
  }
  return !over.empty();
}

uint64_t Network::arm() noexcept {
  const Rest rest = device_->arm();
  if (rest == Rest::kNone || (stirred_ && !by_token_.empty())) return 0;
  uint64_t longest = rest == Rest::kNap && !by_token_.empty() ? kShortNap : UINT64_MAX;
  for (const auto& [token, link] : by_token_) {
    if (link->is_over() || (link->has_frame() && !link->ending_)) return 0;
    if (link->reported_) continue;
    // The device does not say when it will take what it has refused.
    const bool refused = link->entry_ || (!link->transfers_.empty() && link->pieces_ == 0);
    if (link->ending_) {
      longest = std::min(longest, kLongNap);
    } else if (refused || leaving_) {
      longest = std::min(longest, std::clamp(link->waited_ / 4, kShortNap, kLongNap));
    } else if (link->is_owed_something() && !link->probing_) {
      longest = std::min(longest, timeout_ / kProbesPerTimeout);
    }
  }
  return longest;
}

bool Network::leave() noexcept {
  if (!leaving_) {
    for (const auto& [token, link] : by_token_) {
      if (link->departed != link->committed && !link->ending_) return false;
    }
    leaving_ = true;
    for (const auto& [token, link] : by_token_) {
      link->waited_ = 0;
      link->say({.kind = Notice::kLeaving, .position = link->position_});
    }
  }
  // A peer that has it all hangs up.
  return std::ranges::all_of(by_token_, [](const auto& entry) {
    const NetLink& link = *entry.second;
    const uint32_t tail = link.position_ - link.acknowledged_;
    if (link.ending_ || !link.channel_ || tail == 0) return true;
    return tail <= kSmallTail && link.waited_ >= kLinger && link.channel_->settle();
  });
}

}  // namespace mpnd::net
