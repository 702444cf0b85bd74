#include <millpond/doorbell.h>
#include <sys/mman.h>

#include "runtime/base/handle_table.hpp"
#include "runtime/base/hook.hpp"
#include "runtime/doorbell/doorbell_pages.hpp"

namespace mpnd {
namespace {

static_assert(MPND_DOORBELL_PAGE_SIZE == kDoorbellPageSize);

/// Pages from the system or from the program, which its hooks register.
class HookedSource final : public PageSource {
 public:
  explicit HookedSource(const mpnd_doorbells_attributes& attributes) : hooks_(attributes) {
    if (hooks_.hooks_own_pages && hooks_.page_added == nullptr) {
      raise(MPND_ERR_ARGUMENT, "hooks_own_pages is set, but there is no page_added hook");
    }
  }

  DoorbellPage supply() override {
    std::unique_ptr<void, Unmap> mapped(hooks_.hooks_own_pages ? nullptr : map_page());
    mpnd_doorbell_page page{mapped.get()};
    if (hooks_.page_added != nullptr) {
      check_hook(hooks_.page_added(hooks_.context, &page), "page_added");
    }
    if (mapped) page.start = mapped.release();
    const DoorbellPage result{static_cast<std::byte*>(page.start), page.cookie};
    if (page.start == nullptr || reinterpret_cast<uintptr_t>(page.start) % kDoorbellPageSize != 0) {
      take_back(result);
      raise(MPND_ERR_HOOK, "the page_added hook supplied {}; a page must be aligned to {} bytes",
            page.start, kDoorbellPageSize);
    }
    return result;
  }

  void take_back(DoorbellPage page) noexcept override {
    const mpnd_doorbell_page removed{page.memory, page.cookie};
    if (hooks_.page_removed != nullptr) hooks_.page_removed(hooks_.context, &removed);
    if (!hooks_.hooks_own_pages) Unmap()(page.memory);
  }

 private:
  struct Unmap {
    void operator()(void* page) const noexcept { munmap(page, kDoorbellPageSize); }
  };

  static void* map_page() {
    void* page = mmap(nullptr, kDoorbellPageSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) raise_mmap_errno("mapping a doorbell page");
    return page;
  }

  mpnd_doorbells_attributes hooks_;
};

struct Doorbells {
  explicit Doorbells(const mpnd_doorbells_attributes& attributes)
      : source(attributes),
        pages(source,
              attributes.record_size != 0 ? attributes.record_size : DoorbellPages::kSmallRecord,
              attributes.max_pages != 0 ? attributes.max_pages : DoorbellPages::kDefaultMaxPages) {}

  HookedSource source;
  DoorbellPages pages;
};

constexpr const char* kKind = "doorbells";
constinit HandleTable<Doorbells, mpnd_doorbells> all_doorbells;

DoorbellPages& pages_of(mpnd_doorbells doorbells) {
  return all_doorbells.at(doorbells, kKind).pages;
}

}  // namespace
}  // namespace mpnd

using namespace mpnd;

mpnd_status mpnd_doorbells_create(const mpnd_doorbells_attributes* attributes,
                                  mpnd_doorbells* doorbells) {
  return guarded([&] {
    mpnd_doorbells& result = required(doorbells, "doorbells") = nullptr;
    result = all_doorbells.add(std::make_unique<Doorbells>(read_attributes(attributes)), kKind);
  });
}

mpnd_status mpnd_doorbells_destroy(mpnd_doorbells doorbells) {
  return guarded([&] { all_doorbells.remove(doorbells, kKind); });
}

[[gnu::flatten]] mpnd_status mpnd_doorbell_alloc(mpnd_doorbells doorbells, void** record) {
  return guarded([&] {
    void*& result = required(record, "record");
    result = pages_of(doorbells).allocate();
  });
}

[[gnu::flatten]] mpnd_status mpnd_doorbell_free(mpnd_doorbells doorbells, void* record) {
  return guarded([&] { return pages_of(doorbells).release(record); });
}

mpnd_status mpnd_doorbell_page_of(mpnd_doorbells doorbells, const void* record,
                                  mpnd_doorbell_page* page) {
  return guarded([&] {
    const std::optional<DoorbellPage> found = pages_of(doorbells).page_of(record);
    if (!found) return DoorbellPages::no_such_record(record);
    required(page, "page") = {found->memory, found->cookie};
    return MPND_OK;
  });
}

mpnd_status mpnd_doorbells_count_pages(mpnd_doorbells doorbells, size_t* pages) {
  return guarded([&] { required(pages, "pages") = pages_of(doorbells).pages(); });
}
