// How network peers meet. The caller opens a lifeline and greets; the other end checks that, and
// greets back. If both call at once, each answers the other, and the link keeps both lifelines.
#include <fmt/format.h>

#include <system_error>

#include "runtime/base/log.hpp"
#include "transport/net/interfaces.hpp"
#include "transport/net/network.hpp"

namespace mpnd::net {
namespace {

/// Past this many callers that have said nothing, the oldest is dropped. If it was only busy, it
/// calls again.
constexpr size_t kMostSilentCallers = 256;
constexpr unsigned kMostCalls = 8;

/// In an event, beside the tokens of links, which are odd, and the numbers of callers.
constexpr uint64_t kListener = 0;

const char* meaning_of_refusal(mpnd_status status) {
  switch (status) {
    case MPND_ERR_ACCESS:
      return "it refused our job key; give both the same MPND_JOB_KEY";
    case MPND_ERR_VERSION:
      return "it speaks another version of the protocol; use one millpond";
    default:
      return "it has given up on us, or has gone and another has its port";
  }
}

std::string meaning_of_end(int error, const Address& peer) {
  if (error == ECONNRESET || error == ECONNREFUSED) return "it closed its endpoint or died";
  return fmt::format("{} cannot be reached within MPND_NETWORK_TIMEOUT: {}",
                     spell(lifeline_of(peer)), std::system_category().message(error));
}

}  // namespace

void Network::listen() { epoll_.watch(door_.listener.descriptor(), {.u64 = kListener}); }

std::unique_ptr<Link> Network::connect(const Address& address) {
  auto link = std::make_unique<NetLink>(*this, address);
  call(*link);
  return link;
}

/// Replaces any call that went before.
void Network::call(NetLink& link) {
  const sockaddr_storage where = lifeline_of(link.peer_);
  Lifeline line(where.ss_family, timeout_);
  line.call(where);
  epoll_.watch(line.descriptor(), {.u64 = link.token_}, EPOLLOUT);
  link.lines_.push_front(std::move(line));
  if (link.calls_++ > 0) link.lines_.erase(std::next(link.lines_.begin()));
  service_due_ = true;
}

void Network::greet(NetLink& link, Lifeline& line) {
  epoll_.watch(line.descriptor(), {.u64 = link.token_});
  line.calling = false;
  line.say({{Notice::kHello},
            {address_.bytes(), link.peer_.identity, job_key_, link.token_, link.channel_->card()}});
}

void Network::hear_sockets() {
  std::array<epoll_event, 64> room;
  const std::span events = epoll_.ready(room);
  service_due_ |= events.size() == room.size();
  bool called = false;
  for (const epoll_event& event : events) {
    const uint64_t source = event.data.u64;
    called |= source == kListener;
    if (const auto found = callers_.find(source); found != callers_.end()) {
      unheard_.push_back(std::move(found->second));
      callers_.erase(found);
    }
    if (const auto found = by_token_.find(source); found != by_token_.end()) {
      hear(*found->second, (event.events & EPOLLIN) == 0 || (event.events & EPOLLOUT) != 0);
    }
  }
  if (called || !unheard_.empty()) hear_callers();
}

void Network::hear_callers() {
  for (; !unheard_.empty() || door_.listener.accept(unheard_); unheard_.pop_front()) {
    Lifeline& line = unheard_.front();
    if (line.descriptor() < 0) continue;  // It went to a link, and then something raised.
    const uint64_t source = last_caller_ += 2;
    epoll_.watch(line.descriptor(), {.u64 = source});
    if (!hear_caller(line)) callers_.emplace(source, std::move(line));
    if (callers_.size() <= kMostSilentCallers) continue;
    epoll_.unwatch(callers_.begin()->second.descriptor());
    callers_.erase(callers_.begin());
  }
}

mpnd_status Network::verdict_on(const Words& words) const noexcept {
  const Greeting& greeting = words.greeting;
  if (words.notice.version != kProtocolVersion) return MPND_ERR_VERSION;
  if (words.notice.kind != Notice::kHello || greeting.to != address_.identity ||
      greeting.token == 0 || guarded([&] { Address::parse(greeting.from); }) != MPND_OK) {
    return MPND_ERR_PEER_LOST;
  }
  return greeting.job_key == job_key_ ? MPND_OK : MPND_ERR_ACCESS;
}

/// Returns whether the lifeline has been refused or has gone to a link.
bool Network::hear_caller(Lifeline& line) {
  const Words* words = line.hear();
  if (words == nullptr && line.error() == 0) return false;
  const mpnd_status verdict = words != nullptr ? verdict_on(*words) : MPND_ERR_PEER_LOST;
  if (verdict != MPND_OK) {
    log(LogLevel::kInfo, "refused a network caller that did not show our address and job key");
    line.say({{.kind = Notice::kRefusal, .status = static_cast<int16_t>(verdict)}});
    epoll_.unwatch(line.descriptor());
    return true;
  }
  const Address address = Address::parse(words->greeting.from);
  if (!by_name_.contains(address.identity.name)) {
    owner_.adopt(address, std::make_unique<NetLink>(*this, address));
  }
  const auto found = by_name_.find(address.identity.name);
  NetLink* link = found != by_name_.end() ? found->second : nullptr;
  if (link == nullptr || link->peer_.identity != address.identity || link->ending_ ||
      !link->channel_ || link->lines_.size() > 1) {
    line.say({{.kind = Notice::kRefusal, .status = MPND_ERR_PEER_LOST}});
    epoll_.unwatch(line.descriptor());
    return true;
  }
  greet(*link, link->lines_.emplace_back(std::move(line)));
  hear(*link, false);
  return true;
}

/// `connected`: the call that we made has ended, well or not.
void Network::hear(NetLink& link, bool connected) {
  for (Lifeline& line : link.lines_) {
    if (line.calling && connected && link.channel_) greet(link, line);
    if (line.calling) continue;
    for (; const Words* words = line.hear(); line.skip()) {
      heed(link, *words);
      line.greeted = true;
    }
    if (line.error() == 0) continue;
    epoll_.unwatch(line.descriptor());
    const bool unanswered = link.calls_ > 0 && &line == &link.lines_.front() && !line.greeted;
    if (unanswered && line.error() == ECONNRESET && link.calls_ < kMostCalls && !link.ending_) {
      return call(link);
    }
    link.end({MPND_ERR_PEER_LOST, meaning_of_end(line.error(), link.peer_), true});
  }
}

void Network::heed(NetLink& link, const Words& words) {
  const Notice& notice = words.notice;
  if (notice.kind == Notice::kRefusal) {
    const bool named = notice.status == MPND_ERR_ACCESS || notice.status == MPND_ERR_VERSION;
    const auto status = named ? static_cast<mpnd_status>(notice.status) : MPND_ERR_PEER_LOST;
    return link.end({status, meaning_of_refusal(status), link.peer_token_ != 0});
  }
  if (notice.kind != Notice::kHello) return link.heed(notice);
  if (verdict_on(words) != MPND_OK ||
      Address::parse(words.greeting.from).identity != link.peer_.identity) {
    return link.abort(MPND_ERR_PROTOCOL, "something else answered at its address");
  }
  if (link.peer_token_ != 0 || !link.channel_) return;
  const mpnd_status status = guarded([&] {
    link.channel_->connect(words.greeting.card, words.greeting.token,
                           address_.identity.name < link.peer_.identity.name);
  });
  if (status != MPND_OK) return link.abort(MPND_ERR_PEER_LOST, mpnd_last_error());
  link.peer_token_ = words.greeting.token;
  link.waited_ = 0;
  stirred_ = service_due_ = true;
}

}  // namespace mpnd::net
