#include "runtime/base/handle_table.hpp"

#include "tests/support/expect.hpp"

namespace mpnd {
namespace {

using NumberHandle = struct Number*;
using Numbers = HandleTable<int, NumberHandle, 2>;

TEST(HandleTable, AHandleStaysStaleWhenItsSlotIsReused) {
  Numbers table;
  const auto first = table.add(std::make_unique<int>(1), "number");
  EXPECT_EQ(*table.remove(first, "number"), 1);
  const auto second = table.add(std::make_unique<int>(2), "number");
  EXPECT_EQ(table.find(first), nullptr);
  EXPECT_EQ(table.find(nullptr), nullptr);
  EXPECT_STATUS(guarded([&] { table.remove(first, "number"); }), MPND_ERR_HANDLE, "stale");
  EXPECT_EQ(*table.remove(second, "number"), 2);
}

TEST(HandleTable, AFullTableNamesItsLimit) {
  Numbers table;
  const auto add = [&] { return table.add(std::make_unique<int>(), "number"); };
  const std::array handles{add(), add()};
  EXPECT_STATUS(guarded([&] { add(); }), MPND_ERR_LIMIT, "2 number");
  for (const auto handle : handles) table.remove(handle, "number");
}

TEST(Attributes, OlderAndNewerStructsAreReadAndUnknownFieldsRefused) {
  struct Known {
    size_t size, first;
  };
  std::array<size_t, 3> words{sizeof(size_t), 7, 0};
  const auto read = [&] { return read_attributes(reinterpret_cast<const Known*>(words.data())); };
  EXPECT_EQ(read().first, 0);
  words[0] = sizeof words;
  EXPECT_EQ(read().first, 7);
  words[2] = 1;
  EXPECT_STATUS(guarded([&] { read(); }), MPND_ERR_UNAVAILABLE, "does not know");
  words[0] = 0;
  EXPECT_STATUS(guarded([&] { read(); }), MPND_ERR_ARGUMENT, "sizeof");
}

}  // namespace
}  // namespace mpnd
