// Whether a receiver should copy out of a local peer's pooled buffers, or have the peer copy.
//
// Pulling is fastest while the lines are near. But lines that a distant core has just written come
// slowly, and that core must then take each back to fill the buffer again. So once pulls keep being
// slow the sender copies, and now and then pulling gets another trial.
#pragma once

#include <cstddef>

#include "messaging/core/clock.hpp"

namespace mpnd {

class Pulls {
 public:
  /// Ask once for each transfer.
  bool should_pull(size_t length) noexcept {
    if (slow_ < kTrial || length > kLongestJudged) return true;
    if (++slow_ >= kBetweenTrials) slow_ = 0;
    return false;
  }

  /// Runs `copy`, and times it unless the last few have been fast.
  template <class Copy>
  void pull(size_t length, Copy copy) noexcept {
    if (untimed_ > 0 || length > kLongestJudged) {
      untimed_ -= untimed_ > 0 ? 1 : 0;
      return copy();
    }
    const uint64_t start = now();
    copy();
    const bool was_slow = (now() - start) * kBytesPerNanosecond > length;
    slow_ = was_slow ? slow_ + 1 : 0;
    untimed_ = was_slow ? 0 : kTrial;
  }

  /// The sender has left a transfer waiting, as one that computes does.
  void stop_relying_on_sender() noexcept {
    slow_ = 0;
    untimed_ = kBetweenTrials;
  }

 private:
  /// On an AMD EPYC, this tells lines that a distant core holds from those in a shared cache.
  static constexpr uint64_t kBytesPerNanosecond = 38;
  static constexpr size_t kLongestJudged = 2 << 20;  ///< Longer copies are bound by memory.
  static constexpr unsigned kTrial = 24;  ///< Long enough to go round a program's buffers.
  static constexpr unsigned kBetweenTrials = 1024;

  unsigned slow_ = 0;  ///< Slow pulls in a row, and then the transfers left to the sender.
  unsigned untimed_ = 0;
};

}  // namespace mpnd
