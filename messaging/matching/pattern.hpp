// What a receive asks for.
#pragma once

#include <millpond/endpoint.h>

#include <cstdint>

namespace mpnd {

/// Which parts of a message a pattern looks at.
struct Mask {
  bool operator==(const Mask&) const = default;

  uint64_t ignore;
  mpnd_peer any_peer;  ///< MPND_ANY_PEER, which has every bit set, or 0.
};

struct Pattern {
  static Pattern of(mpnd_peer peer, uint64_t tag, uint64_t ignore) noexcept {
    return {tag | ignore, ignore, peer};
  }

  /// The one pattern with that mask that matches the message.
  static Pattern matching(Mask mask, mpnd_peer peer, uint64_t tag) noexcept {
    return of(peer | mask.any_peer, tag, mask.ignore);
  }

  [[nodiscard]] Mask mask() const noexcept { return {ignore, peer == MPND_ANY_PEER ? peer : 0}; }

  [[nodiscard]] bool matches(mpnd_peer from, uint64_t message_tag) const noexcept {
    return (message_tag | ignore) == tag &&
           (__builtin_expect(peer == from, true) || peer == MPND_ANY_PEER);
  }

  bool operator==(const Pattern&) const = default;

  uint64_t tag;  ///< With the ignored bits set.
  uint64_t ignore;
  mpnd_peer peer;
};

/// A queue is searched this far before it is worth indexing.
inline constexpr int kShortScan = 8;

}  // namespace mpnd
