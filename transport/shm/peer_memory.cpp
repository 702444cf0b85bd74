#include "transport/shm/peer_memory.hpp"

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "runtime/base/log.hpp"
#include "runtime/base/status.hpp"
#include "runtime/buffers/arena.hpp"

namespace mpnd::shm {
namespace {

constexpr uint64_t kWindow = 32 << 20;

/// Reads from `pid` only if it has `identity` at `identity_address`. One system call reads both, so
/// a process that has taken over a dead peer's number is never mistaken for it.
bool read_process(pid_t pid, const Identity& identity, uint64_t identity_address, uint64_t address,
                  std::span<std::byte> into) {
  Identity found{};
  const std::array<iovec, 2> local{{{&found, sizeof found}, {into.data(), into.size()}}};
  const std::array<iovec, 2> remote{{{reinterpret_cast<void*>(identity_address), sizeof found},
                                     {reinterpret_cast<void*>(address), into.size()}}};
  const ssize_t size = process_vm_readv(pid, local.data(), 2, remote.data(), 2, 0);
  return size == static_cast<ssize_t>(sizeof found + into.size()) && found == identity;
}

/// Makes accessible the least range that has both, so a window stays a few of the kernel's
/// mappings.
std::span<std::byte> widen(std::span<std::byte> open, std::span<std::byte> wanted) {
  if (!open.empty()) {
    wanted = {std::min(open.data(), wanted.data()),
              std::max(open.data() + open.size(), wanted.data() + wanted.size())};
  }
  if (wanted.size() > open.size() &&
      mprotect(wanted.data(), wanted.size(), PROT_READ | PROT_WRITE) != 0) {
    raise_errno("opening a peer's arena");
  }
  return wanted;
}

}  // namespace

bool PeerMemory::open_window(uint64_t offset, size_t length) noexcept {
  if (offset >= arena_.size() || !within(offset, length, arena_.size())) return false;
  const auto around = [&](uint64_t unit) {
    const uint64_t end = round_up(offset + std::max<size_t>(length, 1), unit);
    return std::pair(offset / unit * unit, std::min(end, arena_.size()));
  };
  return MPND_OK == guarded([&] {
           const auto [start, end] = around(kWindow);
           auto found = windows_.lower_bound({start, end});
           if (found == windows_.end() || found->first.first != start) {
             Window fresh{arena_.map(start, end - start, Access::kNone)};
             madvise(fresh.mapping.data(), fresh.mapping.size(), MADV_DONTDUMP);
             found = windows_.try_emplace(found, {start, end}, std::move(fresh));
           }
           auto& [mapping, open] = found->second;
           const auto [first, last] = around(Arena::kGranule);
           recent_ = open = widen(open, {mapping.data() + (first - start), last - first});
           recent_offset_ = start + (open.data() - mapping.data());
         });
}

bool PeerMemory::fetch(uint64_t address, std::span<std::byte> into) noexcept {
  constexpr size_t kStep = 1 << 30;  // One call moves less than 2 GiB.
  for (size_t done = 0; pid_ != 0 && done < into.size(); done += kStep) {
    const auto part = into.subspan(done, std::min(kStep, into.size() - done));
    if (!read_process(pid_, identity_, identity_address_, address + done, part)) {
      log(LogLevel::kInfo, "process_vm_readv on process {} failed; it will stream instead", pid_);
      pid_ = 0;
    }
  }
  return pid_ != 0;
}

bool can_read_processes() noexcept {
  const Identity probe{1, 2};
  return read_process(getpid(), probe, reinterpret_cast<uintptr_t>(&probe), 0, {});
}

}  // namespace mpnd::shm
