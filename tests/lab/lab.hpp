// The machine that tests/lab/run boots. CPU n is on node n. Node 2 has no memory, and node 4 no
// CPU. docs/lab.md has their distances.
#pragma once

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/conformance/confinement.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {

/// These tests change the kernel's settings, so they run nowhere else.
class Lab : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("MILLPOND_LAB") == nullptr) GTEST_SKIP() << "needs the VM of ./run lab";
  }

  /// The library reads the topology once a process.
  static void in_new_process(const std::function<void()>& body) {
    run_processes({.size = 1}, [&](Process&) { body(); });
  }
};

inline void write_kernel_file(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  EXPECT_TRUE(file << text << std::flush) << path;
}

inline void move_to_cpu(int cpu) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  ASSERT_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

/// Runs `body` to its end on a new thread.
inline void on_cpu(int cpu, const std::function<void()>& body) {
  std::thread([&] {
    move_to_cpu(cpu);
    body();
  }).join();
}

/// Where the kernel says that the pages of these objects are. A page that is absent shows as a
/// negative errno.
inline std::set<int> nodes_of(const std::vector<void*>& objects, size_t size) {
  const auto page = static_cast<uintptr_t>(getpagesize());
  std::vector<uintptr_t> pages;
  for (void* object : objects) {
    const auto start = reinterpret_cast<uintptr_t>(object);
    for (uintptr_t at = start / page * page; at < start + size; at += page) pages.push_back(at);
  }
  std::vector<int> nodes(pages.size());
  EXPECT_EQ(syscall(SYS_move_pages, 0, pages.size(), pages.data(), nullptr, nodes.data(), 0), 0);
  return {nodes.begin(), nodes.end()};
}

}  // namespace mpnd::test
