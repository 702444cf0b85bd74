// Callers on a network's lifeline port, on loopback, and packets from a mock device. None may get a
// link without the secret and the job key, or make the network fail.
#include "transport/net/network.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "tests/fuzz/owner.hpp"

namespace mpnd::fuzz {
namespace {

struct MockChannel final : net::Channel {
  explicit MockChannel(std::vector<uint32_t>& device_sent) : sent(device_sent) {}

  [[nodiscard]] net::Card card() const override { return {}; }
  void connect(const net::Card&, uint64_t, bool) override {}
  bool send(const net::Work& packet) noexcept override {
    touch(packet.bytes);
    sent.push_back(packet.id);
    return true;
  }
  bool read(const net::Work&, Place) noexcept override { return false; }
  bool write(const net::Work&, Place) noexcept override { return false; }

  std::vector<uint32_t>& sent;
};

struct MockDevice final : net::Device {
  MockDevice() {
    traits = {.packet_max = 8192, .sends = 4, .send_share = 2, .receives = 8};
    const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    std::memcpy(&traits.interface.address, &loopback, sizeof loopback);
  }

  std::unique_ptr<net::Registration> enrol(std::span<std::byte>, unsigned) override {
    return std::make_unique<net::Registration>();
  }
  std::unique_ptr<net::Channel> open(uint64_t channel_token) override {
    token = channel_token;
    return std::make_unique<MockChannel>(sent);
  }
  size_t receive(std::span<const net::Work> buffers) noexcept override {
    posted.insert(posted.end(), buffers.begin(), buffers.end());
    return buffers.size();
  }
  void poll(net::Completions& completions) noexcept override {
    for (const uint32_t id : std::exchange(sent, {})) completions.sent(id);
    for (const auto& [id, size] : std::exchange(filled, {})) completions.received(id, size);
  }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  Rest arm() noexcept override { return Rest::kNap; }

  void arrive(Input& input) {
    if (posted.empty()) return;
    const net::Work work = posted.back();
    posted.pop_back();
    const net::PacketHeader header{token, net::kFirstPosition + input.any<uint8_t>(),
                                   net::kFirstPosition + input.any<uint8_t>()};
    std::memcpy(work.bytes.data(), &header, sizeof header);
    const std::span frames = input.bytes(input.below(64));
    std::ranges::copy(frames, work.bytes.begin() + sizeof header);
    input.damage(work.bytes.first(sizeof header));
    const size_t size = input.below(8) == 7 ? input.any<uint16_t>() : sizeof header + frames.size();
    filled.emplace_back(work.id, size);
  }

  uint64_t token = 0;
  std::vector<net::Work> posted;
  std::vector<uint32_t> sent;
  std::vector<std::pair<uint32_t, size_t>> filled;
};

/// It closes with a reset, so that a long run does not use up the ports.
Descriptor call(const Address& address) {
  Descriptor line(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
  const linger at_once{.l_onoff = 1};
  const int on = 1;
  setsockopt(line.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  setsockopt(line.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_storage where = net::lifeline_of(address);
  const int result = connect(line.get(), reinterpret_cast<const sockaddr*>(&where), sizeof where);
  require(result == 0 || errno == EINTR);
  return line;
}

}  // namespace

void fuzz_network(Input& input) {
  Settings settings = read_settings();
  settings.job_key = "key";
  Address address = Address::fresh();
  const Address caller = Address::fresh();
  Owner owner;
  net::Counters counters;
  auto made = std::make_unique<MockDevice>();
  MockDevice& device = *made;
  const net::Door door(net::kKinds[0], made->traits.interface, settings, address);
  net::Network network(door, std::move(made), address, settings, counters, owner);

  std::array<Descriptor, 3> lines;
  bool entitled = false;
  uint64_t time = 0;
  for (int step = 0; step < 64 && !input.empty(); ++step) {
    Descriptor& line = lines[input.below(lines.size())];
    const auto say = [&](std::span<const std::byte> bytes) {
      if (!line) line = call(address);
      send(line.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    };
    const size_t choice = input.below(8);
    if (choice == 0) {
      const net::Greeting good{caller.bytes(), address.identity, job_key_of("key"), 1};
      net::Words words{{net::Notice::kHello}, good};
      input.damage(std::as_writable_bytes(std::span(&words, 1)));
      entitled |= words.greeting.to == good.to;
      say(std::as_bytes(std::span(&words, 1)));
    } else if (choice == 1) {
      const net::Notice notice{static_cast<net::Notice::Kind>(input.below(6)), kProtocolVersion,
                               input.any<int8_t>(), net::kFirstPosition + input.any<uint8_t>()};
      say(std::as_bytes(std::span(&notice, 1)));
    } else if (choice == 2) {
      say(input.bytes(input.below(32)));
    } else if (choice == 3) {
      line = {};
    } else if (choice == 4 && !owner.links.empty()) {
      Link& link = *owner.links.front();
      if (link.reserve(8).data() != nullptr) link.commit(0, 8);
    } else if (choice == 5) {
      time += uint64_t{input.any<uint8_t>()} << 26;
    } else {
      device.arrive(input);
    }
    if (input.below(4) == 3) continue;
    Sink sink;
    network.service(time);
    network.poll(sink);
    network.arm();
  }
  require(entitled || owner.adopted == 0);
  lines = {};
  owner.links.clear();
}

}  // namespace mpnd::fuzz
