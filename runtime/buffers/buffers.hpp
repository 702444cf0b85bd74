// Message buffers, for the rest of the library. Any thread may make any of these calls.
#pragma once

#include <millpond/buffer.h>

#include <cstddef>

namespace mpnd {

/// Null on failure, with the last error set.
[[nodiscard]] std::byte* get_buffer(size_t size) noexcept;

mpnd_status put_buffer(void* buffer) noexcept;

/// 0 unless `buffer` is the start of a buffer that is held now.
[[nodiscard]] size_t held_capacity(const void* buffer) noexcept;

}  // namespace mpnd
