#include "messaging/protocol/outbox.hpp"

#include "messaging/protocol/launch.hpp"
#include "messaging/protocol/transfer.hpp"

namespace mpnd {
namespace {

bool write_frame(Link& link, uint8_t kind, Bytes header, Bytes payload) noexcept {
  const std::span frame = link.reserve(header.size() + payload.size());
  if (frame.data() == nullptr) return false;
  copy_bytes(frame.data(), header);
  copy_bytes(frame.data() + header.size(), payload);
  link.commit(kind, header.size() + payload.size());
  return true;
}

int send_answers(Peer& peer) noexcept {
  int frames = 0;
  std::vector<std::byte>& answers = peer.answers;
  for (; peer.answers_sent < answers.size(); ++frames) {
    const std::byte* next = answers.data() + peer.answers_sent;
    const auto [kind, size] = load<Packed>(next);
    if (!write_frame(*peer.link, static_cast<uint8_t>(kind), {next + sizeof(Packed), size}, {})) {
      break;
    }
    peer.answers_sent += Packed::space_for(size);
  }
  if (peer.answers_sent > answers.size() / 2) {
    answers.erase(answers.begin(), answers.begin() + static_cast<ptrdiff_t>(peer.answers_sent));
    peer.answers_sent = 0;
  }
  return frames;
}

}  // namespace

void update_express(Endpoint& endpoint, Peer& peer) noexcept {
  const bool clear = peer.answers.empty() && peer.backlog.empty() && !peer.long_active &&
                     peer.pressure == Pressure::kNone;
  peer.blocked &= !peer.backlog.empty();
  peer.express = clear ? peer.local : nullptr;
  if (has_unsent(peer)) mark_busy(endpoint, peer);
}

bool send_now(Endpoint& endpoint, Peer& peer, FrameKind kind, Bytes header,
              Bytes payload) noexcept {
  if (peer.busy) pump(endpoint, peer);
  if (!peer.answers.empty() || !peer.backlog.empty() || peer.long_active ||
      peer.credit < cost_of(payload.size()) || !write_frame(*peer.link, kind, header, payload)) {
    return false;
  }
  peer.credit -= cost_of(payload.size());
  peer.link->flush(false);
  return true;
}

void submit(Endpoint& endpoint, Peer& peer, Request& request) noexcept {
  const bool company_follows = (request.flags & MPND_MORE) != 0;
  request.state = Request::State::kQueued;
  peer.backlog.push_back(request);
  // Looking for room again costs a cache miss, and progress will soon do it for the whole backlog.
  if (peer.blocked) return;
  if (company_follows) {
    update_express(endpoint, peer);
  } else {
    pump(endpoint, peer, true);
  }
}

void send_answer(Endpoint& endpoint, Peer& peer, FrameKind kind, Bytes header,
                 Bytes payload) noexcept {
  if (peer.lost()) return;
  if (peer.answers.empty() && write_frame(*peer.link, kind, header, payload)) {
    if (kind != kCreditFrame) peer.link->flush(false);  // Credit can wait for company.
    return;
  }
  const size_t start = peer.answers.size();
  const size_t size = header.size() + payload.size();
  if (guarded([&] { peer.answers.resize(start + Packed::space_for(size)); }) != MPND_OK) {
    return peer.link->abort(MPND_ERR_MEMORY, "out of memory");
  }
  std::byte* frame = store(&peer.answers[start], Packed{kind, static_cast<uint32_t>(size)});
  copy_bytes(frame, header);
  copy_bytes(frame + header.size(), payload);
  update_express(endpoint, peer);
}

[[gnu::noinline]] int pump(Endpoint& endpoint, Peer& peer, bool patient) noexcept {
  int frames = peer.answers.empty() ? 0 : send_answers(peer);
  if (peer.answers.empty()) {
    while (!peer.backlog.empty() && !peer.long_active && launch(endpoint, peer)) ++frames;
    if (!peer.streaming.empty()) frames += stream(endpoint, peer);
  }
  if (peer.local == nullptr && !peer.lost()) {
    peer.link->flush(patient);
    frames += complete_departed(endpoint, peer);
  }
  peer.blocked = !peer.backlog.empty();
  update_express(endpoint, peer);
  return frames;
}

}  // namespace mpnd
