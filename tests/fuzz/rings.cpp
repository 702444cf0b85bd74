// Two endpoints that talk through shared memory while the fuzzer scribbles on it: on the words of
// frames, on their headers, and on the counts, flags and tickets of the doorbell records.
#include <unistd.h>

#include <filesystem>

#include "tests/fuzz/program.hpp"
#include "transport/shm/staging.hpp"

namespace mpnd::fuzz {
namespace {

std::vector<int> segment_descriptors() {
  std::vector<int> descriptors;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(entry, ignored).string().starts_with("/memfd:millpond-rin")) {
      descriptors.push_back(std::stoi(entry.path().filename()));
    }
  }
  return descriptors;
}

/// A segment has a page of records, its staging area and then its first ring.
void scribble(Input& input, int segment) {
  const size_t ring = page_size() + round_up(shm::kStagingLayout.area_size(), page_size());
  const size_t cell = input.below(shm::RingShape::kFewestCells);
  const size_t choice = input.below(3);
  size_t offset = choice == 0 ? input.below(2 * kCacheLine) : ring + cell * shm::kCellSize;
  uint64_t word = input.any<uint64_t>();
  size_t size = 1 + input.below(8);
  if (choice == 1) offset += input.below(shm::kCellSize);
  if (choice == 2) {
    word = word << 32 | (cell + 1);  // Passes for a frame when the reader comes to it.
    size = sizeof word;
  }
  require(pwrite(segment, &word, size, static_cast<off_t>(offset)) > 0);
}

}  // namespace

void fuzz_rings(Input& input) {
  std::array<Program, 2> programs;
  const std::vector segments = segment_descriptors();
  require(segments.size() >= programs.size());
  for (const size_t index : {0, 1}) {
    mpnd_address address;
    mpnd_peer peer = MPND_ANY_PEER;
    require(mpnd_endpoint_address(programs[1 - index].endpoint(), &address) == MPND_OK);
    require(mpnd_peer_add(programs[index].endpoint(), &address, &peer) == MPND_OK);
    require(mpnd_inject(programs[index].endpoint(), peer, 0, nullptr, 0, nullptr) == MPND_OK);
  }
  while (!input.empty()) {
    const size_t choice = input.below(16);
    Program& program = programs[choice % 2];
    if (choice < 6) {
      program.act(input);
    } else if (choice < 12) {
      mpnd_progress(program.endpoint());
    } else if (choice < 14) {
      mpnd_endpoint_arm(program.endpoint());
    } else {
      scribble(input, segments[choice % 2]);
    }
  }
}

}  // namespace mpnd::fuzz
