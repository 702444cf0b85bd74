// One process of the soak. Its threads start random operations on random peers, and its callbacks
// check every byte that arrives. A tag, or an argument, gives a message's length and its pattern.
#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <random>
#include <set>
#include <sstream>
#include <thread>
#include <vector>

#include "tests/soak/board.hpp"

namespace soak {
namespace {

constexpr size_t kLongest = 256 << 10;
constexpr size_t kLongestAccess = 48 << 10;
/// A dead process's put may land late, so its successor has other lanes.
constexpr size_t kLanes = kSlots * kMostThreads * 2;
constexpr size_t kLane = kLongestAccess + 64;
constexpr std::array<uint64_t, 2> kKeys{1, 2};

/// A wait has hung once it has run and found nothing this often. A clock would blame the library
/// for a busy machine.
constexpr int kMostVainWaits = 3000;
constexpr uint64_t kWait = 10'000'000;

size_t length_of(uint64_t tag) { return tag & 0xffffff; }

/// A window on fixed noise.
const std::byte* pattern_of(uint64_t tag) {
  constexpr size_t kPhases = 65521;
  static const auto noise = [] {
    std::vector<uint64_t> words((kLongest + kPhases) / 8 + 1);
    std::ranges::generate(words, std::mt19937_64());
    return words;
  }();
  return reinterpret_cast<const std::byte*>(noise.data()) + (tag >> 24) % kPhases;
}

/// Ordinary or pooled memory.
class Memory {
 public:
  Memory(size_t length, bool pooled) : length_(length), pooled_(pooled) {
    pooled ? ok(mpnd_buffer_get(length, &data_)) : void(data_ = std::malloc(length + 1));
  }
  Memory(const Memory&) = delete;
  /// Whatever reads it too late finds wrong bytes.
  ~Memory() {
    explicit_bzero(data_, length_);
    pooled_ ? ok(mpnd_buffer_put(data_)) : std::free(data_);
  }

  [[nodiscard]] void* data() const { return data_; }

 private:
  size_t length_;
  bool pooled_;
  void* data_ = nullptr;
};

/// libfabric's net provider can keep the socket of a peer that died while it connected. Each TCP
/// socket of ours has keep-alive, and none of the provider's does.
bool is_stranded(int descriptor) {
  tcp_info info{};
  int keeps_alive = 1;
  socklen_t size = sizeof info;
  getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size);
  size = sizeof keeps_alive;
  getsockopt(descriptor, SOL_SOCKET, SO_KEEPALIVE, &keeps_alive, &size);
  return keeps_alive == 0 && info.tcpi_state == TCP_CLOSE_WAIT;
}

Holdings measure() {
  ok(mpnd_buffer_trim(nullptr));  // Or the pools' peak would hide a leak.
  Holdings holdings{.heap = mallinfo2().uordblks};
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    ++(is_stranded(std::stoi(entry.path().filename())) ? holdings.stranded : holdings.descriptors);
  }
  std::ifstream maps("/proc/self/maps");
  std::set<std::string> arenas;  // By inode, for their entries split and merge as they are used.
  for (std::string line; std::getline(maps, line);) {
    std::string field;
    std::istringstream(line) >> field >> field >> field >> field >> field;
    if (line.find("memfd:millpond-rings") != line.npos) {
      ++holdings.mappings;
    } else if (line.find("memfd:millpond") != line.npos) {
      holdings.mappings += arenas.insert(field).second;
    }
  }
  mpnd_pool_stats stats{.size = sizeof stats};
  ok(mpnd_purpose_get_stats(nullptr, &stats));
  holdings.objects = stats.held_objects;
  size_t size = 0;
  std::ifstream("/proc/self/statm") >> size >> holdings.resident;
  holdings.resident *= getpagesize();
  return holdings;
}

class Worker {
 public:
  Worker(Board& board, uint32_t life) : board_(board), life_(board.lives[life]) {
    std::mt19937_64 random(life_.seed);
    const unsigned threads = survives(life_) ? life_.slot + 1 : 1 + random() % kMostThreads;
    mpnd_endpoint_attr attr{.size = sizeof attr};
    if (threads > 1) attr.flags |= MPND_ENDPOINT_SHARED;
    if (!survives(life_) && random() % 4 == 0) attr.flags |= MPND_ENDPOINT_PROGRESS_THREAD;
    ok(mpnd_endpoint_open(&attr, &endpoint_));
    ok(mpnd_handler_set(endpoint_, 0, on_active, this));
    ok(mpnd_handler_set(endpoint_, 1, on_reply, this));
    for (const uint64_t key : kKeys) expose(key);
    for (Receive& receive : receives_) post(receive);
    ok(mpnd_endpoint_address(endpoint_, &life_.address));
    board.current[life_.slot] = life;

    std::vector<std::jthread> others;
    for (unsigned thread = 1; thread < threads; ++thread) {
      others.emplace_back(&Worker::run, this, thread);
    }
    run(0);
    others.clear();
    ok(mpnd_endpoint_close(endpoint_));
  }

 private:
  struct Receive {
    Worker* worker;
    std::unique_ptr<Memory> memory;  ///< Null for a take.
  };

  /// A thread's dealings with one peer.
  struct Turn {
    std::mt19937_64& random;
    const Life& life;
    mpnd_peer peer;
    size_t lane;

    uint64_t tag(size_t longest) {
      return random() << 24 | random() % ((longest >> random() % 4 * 4) + 1);
    }
  };

  static bool survives(const Life& life) { return life.slot < kSurvivors; }

  void expose(uint64_t key) {
    mpnd_region region = nullptr;
    ok(key == kKeys[0] ? mpnd_region_wrap(window_.data(), kLanes * kLane, &region)
                       : mpnd_region_alloc(kLanes * kLane, &region));
    const mpnd_expose_attr attr{sizeof attr, MPND_CHOSEN_KEY, key};
    ok(mpnd_expose(endpoint_, region, &attr, &key));
    ok(mpnd_region_release(region));
  }

  void check(const void* bytes, size_t length, uint64_t tag) {
    if (length != length_of(tag) || std::memcmp(bytes, pattern_of(tag), length) != 0) {
      fail(fmt::format("wrong bytes in {} of them, with tag {:#x}", length, tag));
    }
    board_.bytes_checked += length;
  }

  static void on_active(const mpnd_active* message, void* worker) {
    static_cast<Worker*>(worker)->check(message->payload, message->length, message->argument);
    const uint64_t tag = message->argument & ~uint64_t{0xfff000};
    ok(mpnd_active_reply(message, 1, tag, pattern_of(tag), length_of(tag)));
  }

  static void on_reply(const mpnd_active* message, void* worker) {
    static_cast<Worker*>(worker)->check(message->payload, message->length, message->argument);
  }

  void post(Receive& receive) {
    const mpnd_options options{.size = sizeof options, .context = &receive, .callback = on_receive};
    ok(receive.memory ? mpnd_irecv(endpoint_, MPND_ANY_PEER, 0, MPND_ANY_TAG,
                                   receive.memory->data(), kLongest, &options, nullptr)
                      : mpnd_take(endpoint_, MPND_ANY_PEER, 0, MPND_ANY_TAG, &options, nullptr));
  }

  static void on_receive(const mpnd_event* event) {
    auto& receive = *static_cast<Receive*>(event->context);
    Worker& worker = *receive.worker;
    if (worker.board_.over) return;
    if (event->status == MPND_OK) {
      worker.check(event->buffer, event->length, event->tag);
      if (event->data != 0) worker.board_.in_transit -= event->tag;
      if (!receive.memory) ok(mpnd_release(worker.endpoint_, event->buffer));
    } else if (event->status != MPND_ERR_PEER_LOST || event->data != 0) {
      fail(mpnd_status_name(static_cast<mpnd_status>(event->status)));
    }
    worker.post(receive);
  }

  /// Repeats `attempt`, which waits, for as long as it times out.
  mpnd_status patiently(auto attempt) {
    for (int waits = 0; waits < kMostVainWaits; ++waits) {
      if (const mpnd_status status = attempt(); status != MPND_ERR_TIMEOUT) return status;
    }
    fail("hung");
  }

  void make_progress() {
    const mpnd_status status = mpnd_progress_wait(endpoint_, kWait);
    if (status != MPND_ERR_TIMEOUT) ok(status);
  }

  /// Returns whether the operation succeeded. It may fail only because its peer was killed.
  bool finish(const Turn& turn, mpnd_status status, const mpnd_request& request) {
    if (status == MPND_PENDING) {
      status = patiently([&] { return mpnd_wait(endpoint_, request, kWait, nullptr); });
    }
    ++board_.operations;
    if (status != MPND_ERR_PEER_LOST || !turn.life.doomed) ok(status);
    return status == MPND_OK;
  }

  /// A burst, of which all are under way at once.
  void send(Turn& turn, unsigned left) {
    constexpr std::array<uint64_t, 6> kFlags{
        0, 0, MPND_MORE, MPND_SYNCHRONOUS, MPND_DELIVERED, MPND_COPY};
    const uint64_t tag = turn.tag(kLongest);
    const size_t length = length_of(tag);
    const bool counted = survives(life_) && survives(turn.life);
    const mpnd_options options{sizeof options,
                               kFlags[turn.random() % kFlags.size()] | MPND_WITH_DATA, counted};
    if (counted) board_.in_transit += tag;
    const Memory memory(length, turn.random() % 2 == 0);
    auto* bytes = static_cast<char*>(std::memcpy(memory.data(), pattern_of(tag), length));
    mpnd_request request = MPND_NO_REQUEST;
    mpnd_status status = MPND_OK;
    if (const uint64_t way = turn.random() % 4; way == 0) {
      void* gift = nullptr;
      ok(mpnd_buffer_get(length, &gift));
      std::memcpy(gift, bytes, length);
      status = mpnd_give(endpoint_, turn.peer, tag, gift, length, &options, &request);
      if (status < 0) ok(mpnd_buffer_put(gift));
    } else if (way == 1) {
      const std::array<iovec, 2> parts{
          {{bytes, length / 3}, {bytes + length / 3, length - length / 3}}};
      status = mpnd_isendv(endpoint_, turn.peer, tag, parts.data(), 2, &options, &request);
    } else if (way == 2 || counted) {
      status = mpnd_isend(endpoint_, turn.peer, tag, bytes, length, &options, &request);
    } else {
      status = mpnd_isend(endpoint_, turn.peer, tag, bytes, length, nullptr, &request);
    }
    if (left > 0) send(turn, left - 1);
    finish(turn, status, request);
  }

  void call(Turn& turn) {
    const uint64_t tag = turn.tag(kLongest);
    mpnd_request request = MPND_NO_REQUEST;
    finish(turn,
           mpnd_active_send(endpoint_, turn.peer, 0, tag, pattern_of(tag), length_of(tag), nullptr,
                            &request),
           request);
  }

  /// Reads back what it has put, and what it has added.
  void access(Turn& turn) {
    const uint64_t key = kKeys[turn.random() % kKeys.size()];
    const uint64_t tag = turn.tag(kLongestAccess);
    const size_t length = length_of(tag);
    const size_t start = turn.lane * kLane;
    const Memory memory(length, turn.random() % 2 == 0);
    std::array<uint64_t, 2> old{};
    mpnd_request request = MPND_NO_REQUEST;
    const auto done = [&](mpnd_status status) { return finish(turn, status, request); };
    const auto add = [&](uint64_t& result) {
      const mpnd_update update{MPND_ADD, MPND_UINT64, 1, &tag, nullptr, &result};
      return done(mpnd_atomic(endpoint_, turn.peer, key, start, &update, nullptr, &request));
    };
    if (add(old[0]) &&
        done(mpnd_put(endpoint_, turn.peer, key, start + 64, pattern_of(tag), length, nullptr,
                      &request)) &&
        done(mpnd_get(endpoint_, turn.peer, key, start + 64, memory.data(), length, nullptr,
                      &request)) &&
        add(old[1])) {
      check(memory.data(), length, tag);
      if (old[1] != old[0] + tag) fail("a wrong sum");
    }
  }

  /// Only while no thread holds a peer's number.
  void remove_lost_peers() {
    uint64_t met = 0;
    ok(mpnd_endpoint_statistic(endpoint_, "peers_connected", &met));
    for (mpnd_peer peer = 0; peer < met; ++peer) {
      const mpnd_status status = mpnd_peer_remove(endpoint_, peer);
      if (status != MPND_ERR_BUSY && status != MPND_ERR_RANGE) ok(status);
    }
  }

  void rest(unsigned thread) {
    ++board_.resters;
    while (board_.resting && !board_.over) {
      make_progress();
      const unsigned audit = board_.audit;
      if (thread != 0 || board_.audited[life_.slot] == audit) continue;
      remove_lost_peers();
      board_.holdings[life_.slot] = measure();
      board_.audited[life_.slot] = audit;
    }
    --board_.resters;
  }

  void run(unsigned thread) {
    std::mt19937_64 random(life_.seed + thread + 1);
    const size_t lane = (life_.slot * kMostThreads + thread) * 2 + life_.generation % 2;
    while (!board_.over) {
      if (board_.resting && survives(life_)) rest(thread);
      const uint32_t number = board_.current[random() % kSlots];
      Turn turn{random, board_.lives[number], MPND_ANY_PEER, lane};
      if (board_.over || (turn.life.transports & life_.transports) == 0) continue;
      ok(mpnd_peer_add(endpoint_, &turn.life.address, &turn.peer));
      const uint64_t choice = random() % 4;
      choice < 2 ? send(turn, random() % 12) : choice == 2 ? call(turn) : access(turn);
      if (survives(life_) && survives(turn.life)) {
        ++board_.turns[life_.slot * kSurvivors + turn.life.slot];
      }
      if (mpnd_progress(endpoint_) < 0) fail("progress failed");
    }
  }

  Board& board_;
  Life& life_;
  mpnd_endpoint endpoint_ = nullptr;
  std::vector<uint64_t> window_ = std::vector<uint64_t>(kLanes * kLane / 8);
  std::array<Receive, 3> receives_{{{this, std::make_unique<Memory>(kLongest, false)},
                                    {this, std::make_unique<Memory>(kLongest, true)},
                                    {this, nullptr}}};
};

}  // namespace

void live(Board& board, uint32_t life) { Worker(board, life); }

}  // namespace soak
