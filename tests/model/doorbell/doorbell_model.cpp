#include <array>
#include <span>
#include <utility>
#include <vector>

#include "runtime/doorbell/doorbell_pages.hpp"
#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

constexpr size_t kRecord = 16;
constexpr size_t kPerPage = 4;  // In two words.
constexpr size_t kPage = kRecord * kPerPage;
constexpr size_t kPages = 8;

/// The same addresses in every execution, since the table hashes them.
alignas(4096) std::array<std::byte, kPage * kPages> memory;

/// Pages, with a watched variable that stands for each record's bytes.
struct Source : PageSource {
  std::array<Atomic<bool>, kPages> supplied;
  std::array<Plain<int>, kPages * kPerPage> contents;
  unsigned outstanding = 0;

  void overwrite(size_t page) {
    for (size_t record = 0; record < kPerPage; ++record) contents[page * kPerPage + record] = 0;
  }

  DoorbellPage supply() override {
    size_t page = model::choose(kPages);
    while (supplied[page].exchange(true, std::memory_order_acquire)) page = (page + 1) % kPages;
    overwrite(page);
    ++outstanding;
    return {&memory[page * kPage], page};
  }

  void take_back(DoorbellPage page) noexcept override {
    require(page.memory == &memory.at(page.cookie * kPage), "the cookie is the page's");
    overwrite(page.cookie);
    --outstanding;
    supplied[page.cookie].store(false, std::memory_order_release);
  }
};

struct Records : model::Scenario {
  Source source;
  BasicDoorbellPages<kPage, 2> pages;
  std::vector<std::byte*> records;  ///< Allocated before the threads start.
  std::array<bool, kPages * kPerPage> held{};

  explicit Records(size_t count, uint32_t max_pages = kPages) : pages(source, kRecord, max_pages) {
    while (records.size() < count) records.push_back(allocate());
  }

  static size_t index_of(const std::byte* record) { return (record - memory.data()) / kRecord; }

  std::byte* allocate() {
    std::byte* record = pages.allocate();
    require(!std::exchange(held.at(index_of(record)), true), "a record has one holder");
    source.contents[index_of(record)] = 1;
    const std::optional<DoorbellPage> page = pages.page_of(record);
    require(page && page->cookie == index_of(record) / kPerPage);
    return record;
  }

  void release(std::byte* record) {
    source.contents[index_of(record)] = 2;
    held[index_of(record)] = false;
    require(pages.release(record) == MPND_OK);
  }

  void finish() override {
    unsigned in_use = 0;
    unsigned room = source.outstanding * kPerPage;
    for (size_t page = 0; page < kPages; ++page) {
      const auto count =
          std::ranges::count(std::span(held).subspan(page * kPerPage, kPerPage), true);
      in_use += count > 0 ? 1 : 0;
      room -= count;
    }
    require(source.outstanding <= in_use + 1, "empty pages go back, but for one");
    const unsigned before = source.outstanding;
    for (; room > 0; --room) allocate();
    require(source.outstanding == before && pages.pages() == before, "no room is lost");
  }
};

/// A page fills, and regains room, while others pop it from the stack and push it back.
struct NearlyFull : Records {
  NearlyFull() : Records(kPerPage) {}
  void run(unsigned thread) override {
    if (thread > 0) release(records[thread]);
    if (thread < 2) allocate();
    if (thread == 0) allocate();
  }
};

/// Two pages empty at once, a word by each thread, while the spare is used or displaced.
struct Emptying : Records {
  Emptying() : Records(3 * kPerPage) {
    for (const size_t index : {0, 1, 2, 3, 4, 6, 8, 10}) release(records[index]);
  }
  void run(unsigned thread) override {
    if (thread == 2) return release(allocate());
    release(records[5 + 2 * thread]);
    release(records[9 + 2 * thread]);
  }
};

/// The spare is in use, and empties just as another page displaces it.
struct Displacing : Records {
  Displacing() : Records(2 * kPerPage) {
    for (const size_t index : {0, 1, 2, 3}) release(records[index]);
    records[0] = allocate();
    for (const size_t index : {4, 5, 6}) release(records[index]);
  }
  void run(unsigned thread) override {
    release(records[thread == 0 ? 0 : 7]);
    if (thread == 0 && model::choose(2) == 0) release(allocate());
  }
};

/// One thread retires a page while another opens one, in a table so small that they share a slot.
struct Replacing : Records {
  Replacing() : Records(kPerPage + 1, 2) {
    for (const size_t index : {0, 1, 2, 3}) release(records[index]);
  }
  void run(unsigned thread) override {
    if (thread == 0) return release(records[kPerPage]);
    const auto fill = [&] {
      for (size_t count = 0; count <= kPerPage; ++count) allocate();
    };
    const mpnd_status status = guarded(fill);
    require(status == MPND_OK || status == MPND_ERR_LIMIT);
  }
};

/// Pages are opened and retired, so that their slots and addresses are used again.
struct Churn : Records {
  Churn() : Records(0) {}
  void run(unsigned) override {
    for (int round = 0; round < 2; ++round) {
      const std::array mine{allocate(), allocate(), allocate()};
      for (std::byte* record : mine) release(record);
    }
  }
};

}  // namespace

int main() {
  constexpr auto kLoadBuffering =
      "keeps a pop from reading the next push's link, and Relacy never shows a load a later store";
  return model::check({.cases = {model::scenario<NearlyFull>("nearly full", {3}),
                                 model::scenario<Displacing>("displacing the spare", {2}),
                                 model::scenario<Emptying>("emptying", {3}),
                                 model::scenario<Replacing>("replacing a page", {2}),
                                 model::scenario<Churn>("churn", {3, 1000, 3})},
                       .files = "doorbell_pages.hpp",
                       .excuses = {{" list: update acq_rel -> release", kLoadBuffering},
                                   {" unlist: update acq_rel -> acquire", kLoadBuffering}}});
}
