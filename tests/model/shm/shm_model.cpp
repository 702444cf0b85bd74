// The ring between two processes, and the signals by which each end wakes the other.
#include <array>

#include "tests/model/check.hpp"
#include "transport/shm/cell_ring.hpp"
#include "transport/shm/signals.hpp"

namespace {

using namespace mpnd;
using namespace mpnd::shm;
using model::require;

/// Four cells, with positions about to wrap. `letters` stands for the frames' bytes.
struct Ring : model::Scenario {
  static constexpr uint32_t kCells = 4;
  static constexpr uint32_t kStart = -kCells;

  std::array<Cell, kCells> cells;
  std::array<Plain<unsigned>, kCells> letters;
  RingState state;
  RingWriter writer{{cells.data(), kCells - 1, &state.consumed}, kStart};
  RingReader reader{{cells.data(), kCells - 1, &state.consumed}, kStart};
  unsigned written = 0;
  unsigned read = 0;

  Ring() {
    state.consumed.store(kStart);
    for (Cell& cell : cells) cell.word.store(kStart);
    writer.refresh();
  }

  bool write(Follow follow = Follow::kClosely) {
    if (writer.reserve(1) == nullptr && (!writer.refresh() || writer.reserve(1) == nullptr)) {
      return false;
    }
    letters[writer.head() % kCells] = ++written;
    writer.commit(0, 1, follow);
    return true;
  }

  bool take() {
    FrameWord word{};
    if (reader.peek(word) == nullptr) return false;
    require(letters[reader.tail() % kCells] == ++read);
    reader.advance(word);
    if (reader.owes_count()) reader.publish();
    return true;
  }
};

/// Frames arrive whole and in order over several laps, and neither end waits for the other.
struct Laps : Ring {
  void run(unsigned thread) override {
    for (int step = 0; step < 8; ++step) {
      thread == 0 ? write(model::choose(2) == 0 ? Follow::kClosely : Follow::kNextLine) : take();
    }
  }
  void finish() override {
    while (take()) continue;
    require(read == written);
  }
};

/// A reader that parks its ring and goes to sleep either sees the frame or is woken.
struct SleepingReader : Ring {
  Bell bell;
  bool asleep = false;
  bool woken = false;

  void run(unsigned thread) override {
    if (thread == 0) {
      write();
      woken = state.parked.take() && bell.ring();
      return;
    }
    state.parked.ask();
    bell.doze();
    require(heavy_fence(BarrierScope::kHost));
    asleep = !state.parked.taken() && !take();
  }
  void finish() override { require(!asleep || woken); }
};

/// With its ring long parked, the bell alone must wake it, with no heavy fence.
struct DozingReader : Ring {
  Bell bell;
  bool asleep = false;
  bool woken = false;

  DozingReader() { state.parked.ask(); }

  void run(unsigned thread) override {
    if (thread == 0) {
      write();
      require(state.parked.take());
      woken = bell.ring();
      return;
    }
    bell.doze();
    asleep = !take();
  }
  void finish() override { require(!asleep || woken); }
};

/// A reader that hears the bell finds the frame that it was rung for.
struct PollingReader : Ring {
  Bell bell;

  PollingReader() { state.parked.ask(); }

  void run(unsigned thread) override {
    if (thread == 0) {
      write();
      require(state.parked.take() && !bell.ring());
    } else if (bell.answer()) {
      require(state.parked.taken() && take());
    }
  }
};

/// A writer that sleeps on a full ring either sees room or is woken.
struct SleepingWriter : Ring {
  bool asleep = false;
  bool woken = false;

  SleepingWriter() {
    while (write()) continue;
  }

  void run(unsigned thread) override {
    if (thread == 0) {
      require(take());
      woken = state.full.take();
      return;
    }
    state.full.ask();
    require(heavy_fence(BarrierScope::kHost));
    asleep = !write();
  }
  void finish() override { require(!asleep || woken); }
};

}  // namespace

int main() {
  return model::check(
      {.cases = {model::scenario<Laps>("laps"), model::scenario<SleepingReader>("sleeping reader"),
                 model::scenario<DozingReader>("dozing reader"),
                 model::scenario<PollingReader>("polling reader"),
                 model::scenario<SleepingWriter>("sleeping writer")},
       .files = "transport/shm/"});
}
