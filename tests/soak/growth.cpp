// Does each job at a usual size and at ten times that, and fails if a unit of it then costs more
// than twice the CPU time or the memory. A quadratic cost would be ten times.
#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <latch>
#include <thread>
#include <vector>

#include "tests/soak/board.hpp"

namespace soak {
namespace {

mpnd_endpoint open_endpoint() {
  const mpnd_endpoint_attr attr{sizeof attr, MPND_ENDPOINT_LOCAL};
  mpnd_endpoint endpoint = nullptr;
  ok(mpnd_endpoint_open(&attr, &endpoint));
  return endpoint;
}

mpnd_peer introduce(mpnd_endpoint endpoint, mpnd_endpoint other) {
  mpnd_address address;
  mpnd_peer peer = MPND_ANY_PEER;
  ok(mpnd_endpoint_address(other, &address));
  ok(mpnd_peer_add(endpoint, &address, &peer));
  return peer;
}

/// Each calls one hub, trades messages with it, and in the end is lost to it.
void peers(size_t count) {
  mpnd_endpoint hub = open_endpoint();
  std::vector<mpnd_endpoint> spokes(count);
  for (mpnd_endpoint& spoke : spokes) introduce(spoke = open_endpoint(), hub);
  for (int round = 0; round < 20; ++round) {
    for (mpnd_endpoint spoke : spokes) ok(mpnd_send(spoke, 0, 1, nullptr, 0));
    for (size_t left = count; left > 0; --left) {
      mpnd_event event;
      ok(mpnd_recv(hub, MPND_ANY_PEER, 1, 0, nullptr, 0, &event));
      ok(mpnd_send(hub, event.peer, 1, nullptr, 0));
    }
    for (mpnd_endpoint spoke : spokes) ok(mpnd_recv(spoke, 0, 1, 0, nullptr, 0, nullptr));
  }
  for (mpnd_endpoint spoke : spokes) ok(mpnd_endpoint_close(spoke));
  ok(mpnd_endpoint_close(hub));
}

void use(mpnd_pool pool) {
  std::array<void*, 256> objects;
  for (int round = 0; round < 20; ++round) {
    for (void*& object : objects) ok(mpnd_pool_get(pool, &object));
    for (void* object : objects) ok(mpnd_object_put(object));
  }
}

void pools(size_t count) {
  const mpnd_pool_attributes attributes{.size = sizeof attributes, .max_objects = 4096};
  std::vector<mpnd_pool> all(count);
  for (mpnd_pool& pool : all) ok(mpnd_pool_create(64, &attributes, &pool));
  for (mpnd_pool pool : all) use(pool);
  for (mpnd_pool pool : all) ok(mpnd_pool_destroy(pool));
}

/// All are alive at once, each with a cache of one pool.
void threads(size_t count) {
  mpnd_pool pool = nullptr;
  ok(mpnd_pool_create(64, nullptr, &pool));
  std::latch all_alive(static_cast<ptrdiff_t>(count));
  std::vector<std::jthread> all(count);
  for (std::jthread& thread : all) {
    thread = std::jthread([&] {
      use(pool);
      all_alive.arrive_and_wait();
    });
  }
  all.clear();
  ok(mpnd_pool_destroy(pool));
}

/// Both queues are matched from their far end.
void unexpected_messages(size_t count) {
  mpnd_endpoint endpoint = open_endpoint();
  introduce(endpoint, endpoint);
  for (size_t tag = 0; tag < count; ++tag) ok(mpnd_send(endpoint, 0, tag, nullptr, 0));
  for (size_t tag = count; tag-- > 0;) ok(mpnd_recv(endpoint, 0, tag, 0, nullptr, 0, nullptr));
  ok(mpnd_endpoint_close(endpoint));
}

void posted_receives(size_t count) {
  mpnd_endpoint endpoint = open_endpoint();
  introduce(endpoint, endpoint);
  std::vector<mpnd_request> requests(count);
  for (size_t tag = 0; tag < count; ++tag) {
    ok(mpnd_irecv(endpoint, 0, tag, 0, nullptr, 0, nullptr, &requests[tag]));
  }
  for (size_t tag = count; tag-- > 0;) ok(mpnd_send(endpoint, 0, tag, nullptr, 0));
  ok(mpnd_wait_all(endpoint, count, requests.data(), MPND_FOREVER, nullptr));
  ok(mpnd_endpoint_close(endpoint));
}

struct Cost {
  double seconds = 1e9;
  double bytes = 1e18;
};

/// The least of several runs, each in a new process.
Cost cost_of(void (*job)(size_t), size_t count) {
  Cost least;
  for (int run = 0; run < 5; ++run) {
    std::fflush(stdout);
    if (fork() == 0) {
      job(count);
      _exit(0);
    }
    int status = -1;
    rusage used{};
    if (wait3(&status, 0, &used) < 0 || status != 0) fail("a job failed");
    const auto seconds = [](timeval time) {
      return double(time.tv_sec) + double(time.tv_usec) / 1e6;
    };
    least.seconds = std::min(least.seconds, seconds(used.ru_utime) + seconds(used.ru_stime));
    least.bytes = std::min(least.bytes, double(used.ru_maxrss) * 1024);
  }
  return least;
}

bool grows_in_step(const char* name, void (*job)(size_t), size_t usual) {
  const Cost base = cost_of(job, 1);
  const Cost small = cost_of(job, usual);
  const Cost large = cost_of(job, 10 * usual);
  const double time = (large.seconds - base.seconds) / (small.seconds - base.seconds);
  const double memory = (large.bytes - base.bytes) / (small.bytes - base.bytes);
  fmt::print(
      "{} to {} {}: {:.1f} times the CPU time ({:.0f} ms), {:.1f} times the memory ({:.0f} MiB)\n",
      usual, 10 * usual, name, time, large.seconds * 1e3, memory, large.bytes / (1 << 20));
  return time <= 20 && memory <= 20;
}

}  // namespace
}  // namespace soak

int main() try {
  using namespace soak;
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  const std::array results{grows_in_step("peers", peers, 64), grows_in_step("pools", pools, 200),
                           grows_in_step("threads", threads, 64),
                           grows_in_step("unexpected messages", unexpected_messages, 30'000),
                           grows_in_step("posted receives", posted_receives, 30'000)};
  return std::ranges::all_of(results, std::identity()) ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
