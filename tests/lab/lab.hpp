// The machine that tests/lab/run boots. CPU n is on node n. Node 2 has no memory, and node 4 no
// CPU. docs/lab.md has their distances.
#pragma once

#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/confinement.hpp"
#include "tests/support/processes.hpp"

namespace mpnd::test {

/// These tests change the kernel's settings, so they run nowhere else.
class Lab : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("MILLPOND_LAB") == nullptr) GTEST_SKIP() << "needs the VM of ./run lab";
  }
};

inline void write_kernel_file(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  EXPECT_TRUE(file << text << std::flush) << path;
}

/// A new one, with that text in each of those files.
inline void enter_cgroup(const std::map<std::string, std::string>& files) {
  const std::string root = "/run/cgroup";
  if (mkdir(root.c_str(), 0755) == 0) {
    ASSERT_EQ(mount("cgroup", root.c_str(), "cgroup2", 0, nullptr), 0);
    write_kernel_file(root + "/cgroup.subtree_control", "+cpuset +rdma");
  }
  const std::string group = root + "/" + std::to_string(getpid()) + "/";
  ASSERT_EQ(mkdir(group.c_str(), 0755), 0);
  for (const auto& [name, text] : files) write_kernel_file(group + name, text);
  write_kernel_file(group + "cgroup.procs", "0");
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
