// Callers on an shm transport's socket, with any words and any files. None may get a link without
// the secret and the job key, or make the transport fail.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include "tests/fuzz/owner.hpp"
#include "transport/shm/shm_transport.hpp"

namespace mpnd::fuzz {

void fuzz_local_handshake(Input& input) {
  Settings settings = read_settings();
  settings.job_key = "key";
  settings.shm_direct_read = 0;
  const Address address = Address::fresh();
  const Address caller = Address::fresh();
  Owner owner;
  shm::ShmTransport transport(address, settings, owner);

  const SharedFile large("large", 1 << 20);
  const SharedFile small("small", input.any<uint16_t>());
  const Descriptor unsealed(memfd_create("unsealed", MFD_CLOEXEC), "memfd_create");
  const Descriptor read_only(
      open(fmt::format("/proc/self/fd/{}", large.descriptor()).c_str(), O_RDONLY), "open");
  const std::array files{large.descriptor(), small.descriptor(), unsealed.get(), read_only.get()};
  const Mapping ring = large.map(0, page_size());

  std::array<std::optional<shm::Socket>, 2> sockets;
  bool entitled = false;
  for (int step = 0; step < 16 && !input.empty(); ++step) {
    std::optional<shm::Socket>& socket = sockets[input.below(2)];
    if (!socket)
      require(socket.emplace().connect(address.identity.name) == shm::Socket::Result::kDone);
    const size_t choice = input.below(8);
    if (choice < 3) {
      const shm::Hello good{.ring_cells = shm::RingShape::kFewestCells,
                            .from = caller.bytes(),
                            .to = address.identity,
                            .job_key = job_key_of("key"),
                            .state_offset = 1 << 16,
                            .bell_offset = 1 << 17,
                            .staging_offset = 1 << 18};
      shm::Hello hello = good;
      const std::span bytes = std::as_writable_bytes(std::span(&hello, 1));
      input.damage(bytes);
      // A well-formed address of anyone else would be called back.
      if (mpnd_address_check(&hello.from) == MPND_OK) hello.from = good.from;
      entitled |= hello.to == good.to && hello.job_key == good.job_key;
      const std::array sent{input.one_of(files), input.one_of(files)};
      socket->send(bytes, std::span(sent).first(2 - input.below(3)));
    } else if (choice == 3) {
      socket->send(input.bytes(input.below(32)));
    } else if (choice == 4) {
      socket.reset();
    } else if (choice == 5) {
      input.damage({ring.data(), 128});
    } else {
      transport.arm(false);
      transport.disarm();
    }
    if (input.below(4) == 3) continue;
    transport.service();
    transport.poll(Sink());
  }
  require(entitled || owner.adopted == 0);
  owner.links.clear();
}

}  // namespace mpnd::fuzz
