// An endpoint whose one peer is the fuzzer, which sends any frame at any step of any protocol.
#include "messaging/api/call.hpp"
#include "messaging/protocol/inbox.hpp"
#include "tests/fuzz/program.hpp"

namespace mpnd::fuzz {
namespace {

/// What the peer has learnt: handles are random, so no fuzzer would find one by itself.
struct Knowledge {
  std::vector<uint64_t> words{Program::kLengths.begin(), Program::kLengths.end()};
  std::vector<uint64_t> reads;  ///< Under way.
  bool full = false;
  bool aborted = false;
};

/// Its peer's memory is on the heap, where ASan knows the bounds.
class MockLink final : public Link {
 public:
  MockLink(Knowledge& known, bool maps) : Link({"mock", 8192, 1024}), known_(known), maps_(maps) {}

  std::span<std::byte> reserve(size_t wanted) noexcept override {
    if (known_.full) return {};
    frame_ = std::vector<std::byte>(std::min<size_t>(wanted, 8256));
    return frame_;
  }
  void commit(uint8_t, size_t size) override {
    require(size <= frame_.size());
    for (size_t at = 0; at + 8 <= std::min<size_t>(size, 16); at += 8) {
      known_.words.push_back(load<uint64_t>(&frame_[at]));
    }
    departed = ++committed;
  }

  [[nodiscard]] Place describe(std::span<const std::byte>) const override { return {0, 1}; }
  [[nodiscard]] bool mappable(Place place) const override { return maps_ && place.key == 1; }
  std::byte* map(Place place, size_t length) override {
    const bool reaches = mappable(place) && within(place.address, length, memory_.size());
    return reaches ? memory_.data() + place.address : nullptr;
  }
  bool claim(uint64_t ticket, bool) override { return maps_ && ticket % 2 == 1; }

  bool read(Place from, std::span<std::byte> into, Region*, uint64_t handle) noexcept override {
    if (maps_ || from.key == 0) return false;
    touch(into);
    known_.reads.push_back(handle);
    return true;
  }
  void halt() noexcept override { known_.reads.clear(); }
  void abort(mpnd_status, std::string) override { known_.aborted = true; }

 private:
  Knowledge& known_;
  bool maps_;
  std::vector<std::byte> frame_;
  std::vector<std::byte> memory_{Program::kRegionSize, std::byte{1}};
};

std::vector<std::byte> make_frame(Input& input, const Knowledge& known) {
  std::vector<std::byte> frame;
  for (size_t count = input.below(10); count > 0; --count) {
    const size_t choice = input.below(256);
    const uint64_t word = choice < 64 ? choice % 4
                          : choice < 192
                              ? known.words[known.words.size() - 1 - choice % known.words.size()]
                              : input.any<uint64_t>();
    frame.resize(frame.size() + 8);
    store(&frame[frame.size() - 8], word);
  }
  frame.resize(frame.size() + (input.below(2) == 0 ? input.one_of(Program::kLengths) : 0));
  frame.resize(frame.size() - std::min(frame.size(), input.below(64) == 0 ? input.below(8) : 0));
  frame.shrink_to_fit();
  return frame;
}

void converse(Input& input) {
  Knowledge known;
  Program program;
  Endpoint& endpoint = *endpoints.find(program.endpoint());
  auto made = std::make_unique<MockLink>(known, input.below(2) == 0);
  Link& link = *made;
  endpoint.adopt(Address::fresh(), std::move(made));
  const Peer& peer = *endpoint.peers[0];

  while (!input.empty()) {
    const size_t choice = input.below(16);
    if (choice < 5) {
      known.words.push_back(program.act(input));
    } else if (choice == 5) {
      known.full = !known.full;
    } else if (choice == 6 && !known.reads.empty()) {
      const uint64_t handle = known.reads.back();
      known.reads.pop_back();
      endpoint.moved(link, handle, input.below(2) == 0);
    } else if (choice == 7) {
      mpnd_progress(program.endpoint());
    } else if (!peer.lost()) {
      const auto kind = static_cast<uint8_t>(input.below(32));
      const std::vector frame = make_frame(input, known);
      // A frame that fails for lack of memory would come again, and nothing after it.
      const auto deliver = [&] { Inbox(endpoint).deliver(link.context, {kind, frame}); };
      known.aborted |= guarded(deliver) != MPND_OK;
    }
    if (known.aborted && !peer.lost()) endpoint.lose(link, MPND_ERR_PROTOCOL, "aborted");
  }
}

}  // namespace

void fuzz_frames(Input& input) {
  const size_t before = held_objects();
  converse(input);
  require(held_objects() == before);
}

}  // namespace mpnd::fuzz
