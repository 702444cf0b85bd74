// Gives each of 1,000 peers a credit counter, and registers only the pages that they share.
#include <cstdio>
#include <millpond/doorbell.hpp>
#include <vector>

struct Credits {
  uint64_t granted;  // The peer writes this.
  uint64_t used;
};

static int register_page(void* context, mpnd_doorbell_page* page) {
  page->cookie = ++*static_cast<uint64_t*>(context);  // With verbs: the key from ibv_reg_mr.
  return 0;
}

int main() try {
  uint64_t keys = 0;
  millpond::Doorbells<Credits> doorbells({.context = &keys, .page_added = register_page});
  std::vector<millpond::Doorbells<Credits>::Record> peers(1000);
  for (auto& record : peers) record = doorbells.allocate();
  std::printf("%zu pages; the last peer's key is %zu\n", doorbells.pages(),
              size_t{doorbells.page_of(peers.back()).cookie});

  peers.clear();  // Only once no peer can write to its record.
  std::printf("%zu spare page is left\n", doorbells.pages());
} catch (const millpond::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
