#include "runtime/base/system.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>

#include "runtime/base/status.hpp"

extern "C" [[gnu::weak, gnu::visibility("default")]] void __lsan_ignore_object(const void* object);

namespace mpnd {

size_t page_size() noexcept { return static_cast<size_t>(getpagesize()); }

uint64_t random_word() {
  uint64_t word = 0;
  if (uninterrupted([&] { return getrandom(&word, sizeof word, 0); }) < 0) raise_errno("getrandom");
  return word;
}

uint64_t limit_on(int resource) noexcept {
  static_assert(RLIM_INFINITY == UINT64_MAX);
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
}

uint64_t address_space_left() noexcept {
  const uint64_t limit = limit_on(RLIMIT_AS);
  if (limit == UINT64_MAX) return limit;
  std::array<char, 32> text{};  // The file starts with the number of pages mapped.
  if (const int file = open("/proc/self/statm", O_RDONLY | O_CLOEXEC); file >= 0) {
    uninterrupted([&] { return read(file, text.data(), text.size()); });
    close(file);
  }
  uint64_t pages = 0;
  std::from_chars(text.data(), text.data() + text.size(), pages);
  return limit - std::min(limit, pages * page_size());
}

void exempt_from_leak_check(const void* object) noexcept {
  if (__lsan_ignore_object != nullptr && object != nullptr) __lsan_ignore_object(object);
}

Descriptor::Descriptor(int number, const char* action) : number_(number) {
  if (number < 0) raise_errno(action);
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Mapping::Mapping(size_t size, Access access, int flags, int file, uint64_t offset) {
  const int protection = access == Access::kNone ? PROT_NONE : PROT_READ | PROT_WRITE;
  void* base = mmap(nullptr, size, protection, flags, file, static_cast<off_t>(offset));
  if (base == MAP_FAILED) raise_mmap_errno(fmt::format("mapping {} bytes", size));
  bytes_ = {static_cast<std::byte*>(base), size};
}

Mapping::~Mapping() {
  if (!bytes_.empty()) munmap(data(), size());
}

Mapping Mapping::anonymous(size_t size) {
  return {size, Access::kReadWrite, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0};
}

Mapping Mapping::shared(int file, uint64_t offset, size_t size, Access access) {
  Mapping mapping(size, access, MAP_SHARED, file, offset);
  if (madvise(mapping.data(), size, MADV_DONTFORK) != 0) raise_errno("madvise(MADV_DONTFORK)");
  return mapping;
}

SharedFile::SharedFile(const char* label, uint64_t size)
    : file_(memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create") {
  if (fcntl(file_.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_SEAL) != 0) {
    raise_errno("sealing shared memory");
  }
  grow(size);
}

SharedFile::SharedFile(Descriptor file) : file_(std::move(file)) {
  const int seals = fcntl(file_.get(), F_GET_SEALS);
  struct stat status{};
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 || fstat(file_.get(), &status) != 0) {
    raise(MPND_ERR_PROTOCOL, "the peer's shared memory is not sealed against shrinking");
  }
  size_ = static_cast<uint64_t>(status.st_size);
}

void SharedFile::grow(uint64_t size) {
  // Past the limit, ftruncate would send SIGXFSZ.
  const bool allowed = size <= limit_on(RLIMIT_FSIZE);
  if (!allowed) errno = EFBIG;
  if (!allowed ||
      uninterrupted([&] { return ftruncate(file_.get(), static_cast<off_t>(size)); }) != 0) {
    raise_errno(fmt::format("growing shared memory to {} KiB", size / 1024));
  }
  size_ = size;
}

void SharedFile::back(uint64_t offset, uint64_t size) const {
  // In steps: an interrupted fallocate undoes its work, so a long one might never outrun a timer.
  constexpr uint64_t kStep = 1 << 20;
  for (uint64_t done = 0; done < size; done += kStep) {
    const auto start = static_cast<off_t>(offset + done);
    const auto length = static_cast<off_t>(std::min(kStep, size - done));
    if (uninterrupted([&] { return fallocate(file_.get(), 0, start, length); }) != 0) {
      raise_errno(fmt::format("backing {} bytes of shared memory", size));
    }
  }
}

void SharedFile::discard(uint64_t offset, uint64_t size) const noexcept {
  uninterrupted([&] {
    return fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                     static_cast<off_t>(offset), static_cast<off_t>(size));
  });
}

Mapping SharedFile::map(uint64_t offset, size_t size, Access access) const {
  if (!within(offset, size, size_)) {
    raise(MPND_ERR_RANGE, "{} bytes at {} lie outside {} bytes of shared memory", size, offset,
          size_);
  }
  return Mapping::shared(file_.get(), offset, size, access);
}

}  // namespace mpnd
