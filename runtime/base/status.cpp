#include "runtime/base/status.hpp"

#include <fmt/format.h>
#include <pthread.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>
#include <millpond/error.hpp>
#include <span>
#include <system_error>

#include "runtime/base/beacon.hpp"
#include "runtime/base/system.hpp"

namespace mpnd {
namespace {

constexpr pthread_key_t kNoKey = ~pthread_key_t{0};

using Message = std::array<char, 512>;
constinit thread_local const char* last_error = "";

/// The thread's room for a formatted error, or null. It is on the heap because the pools make all
/// of the library's thread-local data static, and a late dlopen finds little room for that.
Message* error_room() noexcept {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    const auto free_room = [](void* room) {
      last_error = "";
      delete static_cast<Message*>(room);
    };
    return pthread_key_create(&made, free_room) == 0 ? made : kNoKey;
  }();
  if (key == kNoKey) return nullptr;
  if (void* room = pthread_getspecific(key)) return static_cast<Message*>(room);
  std::unique_ptr<Message> room(new (std::nothrow) Message);
  return pthread_setspecific(key, room.get()) == 0 ? room.release() : nullptr;
}

std::string describe_limit(int resource, std::string_view flag, rlim_t unit) {
  const uint64_t limit = limit_on(resource);
  return limit != UINT64_MAX ? fmt::format(" (ulimit {} is {}; raise it)", flag, limit / unit) : "";
}

}  // namespace

mpnd_status record_failure(mpnd_status status, fmt::string_view format,
                           fmt::format_args args) noexcept {
  Message message{};  // Not in place: an argument may be the previous message.
  try {
    fmt::vformat_to_n(message.data(), message.size() - 1, format, args);
  } catch (...) {  // Such as for a null string.
    return fail_routinely(status, mpnd_status_name(status));
  }
  Message* room = error_room();
  return fail_routinely(status,
                        room != nullptr ? (*room = message).data() : mpnd_status_name(status));
}

mpnd_status fail_routinely(mpnd_status status, const char* literal) noexcept {
  last_error = literal;
  return status;
}

void raise_failure(mpnd_status status, fmt::string_view format, fmt::format_args args) {
  throw millpond::Error(status, fmt::vformat(format, args));
}

void raise_errno(std::string_view action) {
  const int error = errno;
  const std::string cause = fmt::format("{}: {}", action, std::system_category().message(error));
  switch (error) {
    case ENOMEM:
    case ENOSPC:
      raise(MPND_ERR_MEMORY, "{}{}{}", cause, describe_limit(RLIMIT_AS, "-v", 1024),
            describe_limit(RLIMIT_DATA, "-d", 1024));
    case EMFILE:
      raise(MPND_ERR_LIMIT, "{}{}", cause, describe_limit(RLIMIT_NOFILE, "-n", 1));
    case EFBIG:
      raise(MPND_ERR_LIMIT, "{}{}", cause, describe_limit(RLIMIT_FSIZE, "-f", 1024));
    default:
      raise(MPND_ERR_SYSTEM, "{}", cause);
  }
}

void raise_mmap_errno(std::string_view action) {
  if (errno != EAGAIN) raise_errno(action);
  raise(MPND_ERR_LIMIT, "{}: after mlockall, all that is mapped counts as locked{}", action,
        describe_limit(RLIMIT_MEMLOCK, "-l", 1024));
}

mpnd_status fail_with_current_exception() noexcept {
  try {
    throw;
  } catch (const millpond::Error& error) {
    return fail(error.status(), "{}", error.what());
  } catch (const std::bad_alloc&) {
    return fail(MPND_ERR_MEMORY, "the heap is out of memory");
  } catch (const std::exception& error) {
    return fail(MPND_ERR_SYSTEM, "{}", error.what());
  } catch (...) {
    return fail(MPND_ERR_HOOK, "a callback threw an exception");
  }
}

void check_attributes(const void* attributes, size_t size, size_t known) {
  constexpr size_t kLargest = 4096;
  if (size < sizeof size || size > kLargest || size % alignof(size_t) != 0) {
    raise(MPND_ERR_ARGUMENT, "the struct's size field is {}; set it to sizeof the struct", size);
  }
  const std::span bytes(static_cast<const char*>(attributes), size);
  if (std::ranges::any_of(bytes.subspan(std::min(size, known)), std::identity{})) {
    raise(MPND_ERR_UNAVAILABLE, "the struct sets a field that millpond {} does not know",
          mpnd_version());
  }
}

}  // namespace mpnd

const char* mpnd_last_error() { return mpnd::last_error; }

const char mpnd::kVersion[] = MILLPOND_VERSION;

const char* mpnd_version() { return mpnd::kVersion; }

const char* mpnd_status_name(mpnd_status status) {
#define NAME(enumerator) \
  case enumerator:       \
    return #enumerator
  switch (status) {
    NAME(MPND_OK);
    NAME(MPND_PENDING);
    NAME(MPND_ERR_RETRY);
    NAME(MPND_ERR_EMPTY);
    NAME(MPND_ERR_ARGUMENT);
    NAME(MPND_ERR_HANDLE);
    NAME(MPND_ERR_FOREIGN);
    NAME(MPND_ERR_NOT_HELD);
    NAME(MPND_ERR_RANGE);
    NAME(MPND_ERR_MEMORY);
    NAME(MPND_ERR_LIMIT);
    NAME(MPND_ERR_HOOK);
    NAME(MPND_ERR_BUSY);
    NAME(MPND_ERR_SETTING);
    NAME(MPND_ERR_UNAVAILABLE);
    NAME(MPND_ERR_SYSTEM);
    NAME(MPND_ERR_ADDRESS);
    NAME(MPND_ERR_VERSION);
    NAME(MPND_ERR_PROTOCOL);
    NAME(MPND_ERR_PEER_LOST);
    NAME(MPND_ERR_ACCESS);
    NAME(MPND_ERR_ALIGNMENT);
    NAME(MPND_ERR_HANDLER);
    NAME(MPND_ERR_TRUNCATED);
    NAME(MPND_ERR_CANCELLED);
    NAME(MPND_ERR_TIMEOUT);
  }
#undef NAME
  return "not a millpond status";
}
