// A cached registration is looked up without a lock while others come and go.
#include "runtime/buffers/owner_list.hpp"

#include <array>

#include "tests/model/check.hpp"

namespace {

using namespace mpnd;
using model::require;

/// The first owner leaves, the second takes its entry, and the third needs a new one.
struct ComingAndGoing : model::Scenario {
  using List = OwnerList<int>;

  std::array<int, 3> owners{};
  List list;

  ComingAndGoing() { add(owners[0]); }
  void add(int& owner) { List::fill(list.vacancy(), owner, &owner); }

  void run(unsigned thread) override {
    if (thread == 0) {
      List::vacate(*list.find(owners.data()));
      add(owners[1]);
      add(owners[2]);
    } else if (const List::Entry* entry = list.find(&owners.at(thread))) {
      require(entry->value == &owners.at(thread));
    }
  }

  void finish() override {
    require(list.find(owners.data()) == nullptr && list.find(nullptr) == nullptr);
  }
};

}  // namespace

int main() {
  return model::check({.cases = {model::scenario<ComingAndGoing>("coming and going", {3})},
                       .files = "owner_list.hpp"});
}
