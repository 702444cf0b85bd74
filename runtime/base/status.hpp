// Failure inside the library. Fast paths return fail(...); set-up code calls raise(...), and
// guarded() turns that into a status where it meets the C API.
#pragma once

#include <fmt/core.h>
#include <millpond/status.h>

#include <algorithm>
#include <cstring>
#include <string_view>
#include <type_traits>

namespace mpnd {

[[gnu::cold]] mpnd_status record_failure(mpnd_status status, fmt::string_view format,
                                         fmt::format_args args) noexcept;
[[noreturn, gnu::cold]] void raise_failure(mpnd_status status, fmt::string_view format,
                                           fmt::format_args args);

/// Sets this thread's last error and returns `status`.
template <class... Args>
[[gnu::cold, gnu::noinline]] mpnd_status fail(mpnd_status status,
                                              fmt::format_string<Args...> format,
                                              Args... args) noexcept {
  return record_failure(status, format, fmt::make_format_args(args...));
}

/// As fail(), for the "empty" or "full" that a polling loop meets: keeps only a pointer to
/// `literal`.
mpnd_status fail_routinely(mpnd_status status, const char* literal) noexcept;

/// Throws a millpond::Error.
template <class... Args>
[[noreturn, gnu::cold, gnu::noinline]] void raise(mpnd_status status,
                                                  fmt::format_string<Args...> format,
                                                  Args... args) {
  raise_failure(status, format, fmt::make_format_args(args...));
}

/// Throws for the errno that `action` just met, naming the resource limit if one was the cause.
[[noreturn, gnu::cold]] void raise_errno(std::string_view action);

/// The same for mmap, whose EAGAIN means that mlockall has met its limit.
[[noreturn, gnu::cold]] void raise_mmap_errno(std::string_view action);

/// Inside a catch block: records the exception as the last error, and returns its status.
[[gnu::cold]] mpnd_status fail_with_current_exception() noexcept;

/// Runs `body`, which returns a status or nothing, and lets no exception out.
template <class Body>
[[gnu::always_inline]] inline mpnd_status guarded(Body&& body) noexcept {
  try {
    if constexpr (std::is_void_v<decltype(body())>) {
      body();
      return MPND_OK;
    } else {
      return body();
    }
  } catch (...) {
    return fail_with_current_exception();
  }
}

/// Returns `*pointer`, or raises if the caller passed null for the argument called `name`.
template <class T>
T& required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]] {
    raise(MPND_ERR_ARGUMENT, "{} is null", name);
  }
  return *pointer;
}

/// Raises unless `size` is one that an attribute struct at `attributes`, of which this version
/// knows `known` bytes, can have, with nothing set that this version does not know.
void check_attributes(const void* attributes, size_t size, size_t known);

/// Copies a caller's attribute struct, which starts with its own `size`. Fields that the caller's
/// version lacks, and all of them if `attributes` is null, are zero: the default.
template <class Attributes>
Attributes read_attributes(const Attributes* attributes) {
  Attributes copy{};
  if (attributes != nullptr) {
    check_attributes(attributes, attributes->size, sizeof copy);
    std::memcpy(&copy, attributes, std::min<size_t>(attributes->size, sizeof copy));
  }
  return copy;
}

/// Writes a struct that starts with its size, as far as the caller's version of it goes.
template <class Info>
void write_info(Info* to, const Info& from) {
  const size_t size = required(to, "the struct to fill").size;
  check_attributes(to, size, size);
  std::memcpy(to, &from, std::min(size, sizeof from));
  to->size = size;
}

}  // namespace mpnd
