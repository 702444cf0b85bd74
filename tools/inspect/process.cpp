#include "tools/inspect/process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <millpond/status.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstring>
#include <fstream>
#include <set>

namespace mpnd {
namespace {

const char* explain(int error) {
  if (error == ENOENT) return "there is no such process";
  if (error == ESRCH) return "it has ended";
  if (error != EACCES && error != EPERM) return std::strerror(error);
  return "permission denied: it must be your own, and kernel.yama.ptrace_scope must be 0 or you "
         "root";
}

/// The writable parts of the program and of its libraries.
std::vector<std::pair<uintptr_t, uintptr_t>> data_segments(pid_t pid) {
  std::vector<std::pair<uintptr_t, uintptr_t>> segments;
  std::set<uint64_t> programs;  // By inode. A file's code is mapped below its data.
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    uintptr_t start = 0;
    uintptr_t end = 0;
    uint64_t inode = 0;
    char rights[5] = {};
    const int fields = std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %4s %*s %*s %" SCNu64,
                                   &start, &end, rights, &inode);
    if (fields != 4 || inode == 0) continue;
    if (rights[2] == 'x') programs.insert(inode);
    if (rights[1] == 'w' && programs.contains(inode)) segments.emplace_back(start, end);
  }
  return segments;
}

}  // namespace

Process::Process(pid_t pid)
    : memory_(open(fmt::format("/proc/{}/mem", pid).c_str(), O_RDONLY | O_CLOEXEC)) {
  if (memory_ < 0) throw std::runtime_error(explain(errno));
  for (const auto& [start, end] : data_segments(pid)) search(start, end);
}

Process::~Process() { close(memory_); }

void Process::search(uintptr_t start, uintptr_t end) {
  constexpr size_t kStep = 1 << 20;
  std::vector<std::byte> bytes(kStep + sizeof(Beacon) - 1);  // A beacon may span two steps.
  for (; start < end; start += kStep) {
    const ssize_t got = pread(memory_, bytes.data(), std::min(bytes.size(), end - start),
                              static_cast<off_t>(start));
    for (size_t at = 0; got > 0 && at + sizeof(Beacon) <= size_t(got); at += alignof(Beacon)) {
      Image<Beacon> beacon;
      std::memcpy(&beacon, bytes.data() + at, sizeof beacon);
      if (reinterpret_cast<uintptr_t>(beacon->self) == start + at &&
          std::memcmp(&beacon->kind.mark, "millpond ", 9) == 0) {
        beacons_.push_back(*beacon);
      }
    }
  }
}

void Process::check_build(const Beacon& beacon, const Beacon::Kind& kind) const {
  const std::string version = text(beacon.version);
  if (version == mpnd_version() && beacon.kind.shape == kind.shape) return;
  throw std::runtime_error(fmt::format(
      "it runs another build of millpond ({}); use the command that came with that", version));
}

void Process::copy(void* into, const void* from, size_t size) const {
  if (size == 0) return;
  const ssize_t got = pread(memory_, into, size, reinterpret_cast<off_t>(from));
  if (got == 0) throw std::runtime_error(explain(ESRCH));
  if (size_t(got) != size) throw Changed();
}

std::string Process::text(const char* from) const {
  char buffer[256] = {};
  if (pread(memory_, buffer, sizeof buffer - 1, reinterpret_cast<off_t>(from)) < 0) throw Changed();
  std::string text = buffer;
  std::ranges::replace_if(text, [](unsigned char each) { return each < ' ' || each > '~'; }, '?');
  return text;
}

}  // namespace mpnd
