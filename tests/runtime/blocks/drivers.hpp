// Ways to drive a block: from several threads, and by random scripts.
#pragma once

#include <rapidcheck.h>

#include <functional>
#include <latch>
#include <thread>
#include <vector>

#include "tests/support/expect.hpp"

namespace mpnd::test {

inline constexpr unsigned kThreads = 4;
inline constexpr unsigned kRounds = 40000;

/// The threads start together.
inline void on_threads(const std::function<void(unsigned thread)>& body) {
  std::latch start(kThreads);
  std::vector<std::jthread> threads(kThreads);
  for (unsigned thread = 0; thread < kThreads; ++thread) {
    threads[thread] = std::jthread([&, thread] {
      start.arrive_and_wait();
      body(thread);
    });
  }
}

/// Each number chooses one operation and its argument.
using Script = std::vector<uint16_t>;

/// Runs `property` on scripts from a fixed seed, and shrinks one that fails an RC_ASSERT.
inline void for_all_scripts(const std::function<void(const Script&)>& property) {
  constexpr int kLongest = 1500;
  const auto scripts = rc::gen::container<Script>(rc::gen::inRange<uint16_t>(0, UINT16_MAX));
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = 30;
  params.maxSize = kLongest;
  const auto result =
      rc::detail::checkTestable([&] { property(*scripts); }, rc::detail::TestMetadata{}, params);
  if (result.is<rc::detail::SuccessResult>()) return;
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  ADD_FAILURE() << report.str();
}

/// Removes any one of `items`, which is not empty.
template <class T>
T pick(std::vector<T>& items, size_t choice) {
  std::swap(items[choice % items.size()], items.back());
  T item = std::move(items.back());
  items.pop_back();
  return item;
}

/// A suite whose tests run once for each policy.
class EachPolicy : public testing::TestWithParam<bool> {
 protected:
  static bool single_owner() { return GetParam(); }
};

#define FOR_EACH_POLICY(Suite)                       \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Bool(), \
                           [](auto each) { return each.param ? "SingleOwner" : "Concurrent"; })

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace mpnd::test
