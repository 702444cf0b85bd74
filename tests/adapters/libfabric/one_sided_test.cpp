#include <array>
#include <atomic>

#include "tests/adapters/libfabric/fixture.hpp"

namespace mpnd::test {
namespace {

constexpr uint64_t kKey = UINT64_MAX - 1;

TEST(ProviderOneSided, WritesAndReadsGatherAndScatterAndAreCountedAtBothEnds) {
  for (const size_t half : {4, 300'000}) {
    const Pair pair;
    std::string target(2 * half + 2, '.');
    const auto region = pair.expose(target.data(), target.size(), kKey);
    std::string first(half, 'a');
    std::string second(half, 'b');
    const std::array<iovec, 2> parts{{{first.data(), half}, {second.data(), half}}};
    ok(fi_writev(pair.a, parts.data(), nullptr, 2, pair.b.address, 1, kKey, context_of(1)));
    EXPECT_EQ(pair.next(pair.a).flags, FI_RMA | FI_WRITE);
    EXPECT_TRUE(target == std::string(".").append(first).append(second).append("."));
    ok(fi_readv(pair.a, parts.data(), nullptr, 2, pair.b.address, 0, kKey, context_of(2)));
    EXPECT_EQ(pair.next(pair.a).flags, FI_RMA | FI_READ);
    EXPECT_TRUE(first + second == target.substr(0, 2 * half));
    EXPECT_TRUE(Pair::is_quiet(pair.a));
    EXPECT_EQ(fi_cntr_read(&*pair.a.local), 2);
    pair.until([&] { return fi_cntr_read(&*pair.b.remote) == 4; });  // One for each segment.
  }
}

TEST(ProviderOneSided, InjectedWritesFreeTheirBufferAndReachARegionsCounter) {
  const Pair pair({.remote_events = 0});
  std::vector<uint64_t> target(20'000);
  const auto writes = pair.counter();
  const auto region = pair.expose(target.data(), target.size() * 8, kKey);
  ok(fi_mr_bind(&*region, &writes->fid, FI_REMOTE_WRITE));
  for (uint64_t index = 0; index < target.size(); ++index) {
    ok(fi_inject_write(pair.a, &index, 8, pair.b.address, index * 8, kKey));
  }
  EXPECT_EQ(fi_cntr_wait(&*writes, target.size(), 20'000), 0);
  for (uint64_t index = 0; index < target.size(); ++index) ASSERT_EQ(target[index], index);
  pair.until([&] { return fi_cntr_read(&*pair.a.local) == target.size(); });
  EXPECT_TRUE(Pair::is_quiet(pair.a));
}

TEST(ProviderOneSided, TargetHearsImmediateDataOnlyOfAWriteThatSucceeded) {
  const Pair pair;
  std::string target(4, '.');
  const auto region = pair.expose(target.data(), target.size(), kKey);
  ok(fi_writedata(pair.a, "bad", 3, nullptr, 1, pair.b.address, 0, kKey + 1, context_of(1)));
  const fi_cq_err_entry refused = pair.next(pair.a);
  EXPECT_EQ(refused.err, FI_EACCES);
  EXPECT_EQ(refused.op_context, context_of(1));
  ok(fi_writedata(pair.a, "abc", 3, nullptr, 2, pair.b.address, 1, kKey, context_of(2)));
  const fi_cq_err_entry heard = pair.next(pair.b);
  EXPECT_EQ(heard.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
  EXPECT_EQ(std::tie(heard.data, heard.len), std::tuple(2, 3));
  EXPECT_EQ(target, ".abc");
  const fi_cq_err_entry done = pair.next(pair.a);
  EXPECT_EQ(done.flags, FI_RMA | FI_WRITE);
  EXPECT_EQ(done.op_context, context_of(2));
}

TEST(ProviderOneSided, AccessOutsideARegionsBoundsRightsOrLifeFails) {
  const Pair pair;
  std::string target = "safe";
  auto region = pair.expose(target.data(), target.size(), kKey, FI_REMOTE_READ);
  fid_mr* twin = nullptr;
  EXPECT_EQ(fi_mr_reg(&*pair.domain, "", 1, FI_REMOTE_READ, 0, kKey, 0, &twin, {}), -FI_ENOKEY);
  EXPECT_EQ(fi_mr_bind(&*region, &pair.a.local->fid, FI_REMOTE_WRITE), -FI_ENOSYS);
  std::string text(4, 0);
  const auto read_at = [&](uint64_t offset) {
    ok(fi_read(pair.a, text.data(), 4, nullptr, pair.b.address, offset, kKey, nullptr));
    return pair.next(pair.a).err;
  };
  ok(fi_write(pair.a, "evil", 4, nullptr, pair.b.address, 0, kKey, nullptr));
  EXPECT_EQ(pair.next(pair.a).err, FI_EACCES);
  EXPECT_EQ(read_at(1), FI_EINVAL);
  EXPECT_EQ(read_at(0), 0);
  EXPECT_EQ(text, "safe");
  region.reset();
  EXPECT_EQ(read_at(0), FI_EACCES);
}

TEST(ProviderOneSided, RegionOfAllMemoryIsAddressedByPointers) {
  const Pair pair;
  const auto region = pair.expose(nullptr, SIZE_MAX, kKey);
  std::string target(100'000, '.');
  const std::string source(target.size(), 'x');
  ok(fi_write(pair.a, source.data(), source.size(), nullptr, pair.b.address,
              reinterpret_cast<uintptr_t>(target.data()), kKey, nullptr));
  EXPECT_EQ(pair.next(pair.a).err, 0);
  EXPECT_TRUE(target == source);
}

TEST(ProviderOneSided, EachAtomicDoesWhatItsNameSays) {
  const Pair pair;
  int32_t target = 0;
  const auto region = pair.expose(&target, sizeof target, kKey);
  const int32_t operand = 10;
  for (const auto& [op, expected] : {std::pair{FI_MIN, 10},
                                     {FI_MAX, 12},
                                     {FI_SUM, 22},
                                     {FI_PROD, 120},
                                     {FI_LOR, 1},
                                     {FI_LAND, 1},
                                     {FI_LXOR, 0},
                                     {FI_BOR, 14},
                                     {FI_BAND, 8},
                                     {FI_BXOR, 6},
                                     {FI_ATOMIC_READ, 12},
                                     {FI_ATOMIC_WRITE, 10}}) {
    target = 12;
    int32_t old = 0;
    ok(fi_fetch_atomic(pair.a, &operand, 1, nullptr, &old, nullptr, pair.b.address, 0, kKey,
                       FI_INT32, op, nullptr));
    EXPECT_EQ(pair.next(pair.a).flags, FI_ATOMIC | FI_READ);
    EXPECT_EQ(std::pair(old, target), std::pair(12, expected)) << op;
  }
  ok(fi_atomic(pair.a, &operand, 1, nullptr, pair.b.address, 0, kKey, FI_INT32, FI_SUM, nullptr));
  EXPECT_EQ(pair.next(pair.a).flags, FI_ATOMIC | FI_WRITE);
  EXPECT_EQ(target, 20);
}

TEST(ProviderOneSided, AtomicsListsNeedNotAgreeInTheirSegments) {
  const Pair pair;
  std::array<double, 3> target{1, 2, 3};
  const auto region = pair.expose(&target, sizeof target, kKey);
  std::array<double, 3> operands{7, 8, 9};
  std::array<double, 3> compares{1, 0, 3};
  std::array<double, 3> results{};
  const std::array<fi_ioc, 2> operand_parts{{{operands.data(), 1}, {&operands[1], 2}}};
  const fi_ioc compare_part{compares.data(), 3};
  std::array<fi_ioc, 3> result_parts{{{&results[1], 2}, {nullptr, 0}, {results.data(), 1}}};
  ok(fi_compare_atomicv(pair.a, operand_parts.data(), nullptr, 2, &compare_part, nullptr, 1,
                        result_parts.data(), nullptr, 3, pair.b.address, 0, kKey, FI_DOUBLE,
                        FI_CSWAP, nullptr));
  EXPECT_EQ(pair.next(pair.a).err, 0);
  EXPECT_TRUE(Pair::is_quiet(pair.a));
  EXPECT_EQ(target, (std::array<double, 3>{7, 2, 9}));
  EXPECT_EQ(results, (std::array<double, 3>{3, 1, 2}));
}

TEST(ProviderOneSided, AtomicsThatWeLackAreRefusedByQueryAndByCall) {
  const Pair pair;
  size_t count = 0;
  EXPECT_EQ(fi_atomicvalid(pair.a, FI_UINT64, FI_SUM, &count), 0);
  EXPECT_EQ(fi_atomic(pair.a, &count, count + 1, nullptr, 0, 0, 0, FI_UINT64, FI_SUM, nullptr),
            -FI_EMSGSIZE);
  EXPECT_EQ(fi_atomicvalid(pair.a, FI_DOUBLE, FI_BOR, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_atomicvalid(pair.a, FI_INT8, FI_ATOMIC_READ, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_compare_atomicvalid(pair.a, FI_INT8, FI_CSWAP_GE, &count), -FI_EOPNOTSUPP);
  EXPECT_EQ(fi_inject_atomic(pair.a, &count, 1, 0, 0, 0, FI_FLOAT_COMPLEX, FI_SUM), -FI_EOPNOTSUPP);
  fi_atomic_attr attributes{};
  EXPECT_EQ(fi_query_atomic(&*pair.domain, FI_INT16, FI_MSWAP, &attributes, FI_COMPARE_ATOMIC), 0);
  EXPECT_EQ(attributes.size, 2);
}

TEST(ProviderOneSided, AutomaticProgressServesATargetThatMakesNoCall) {
  const Pair pair({.progress = FI_PROGRESS_AUTO});
  std::atomic<uint64_t> target = 1;
  const auto region = pair.expose(&target, sizeof target, kKey);
  const uint64_t operand = 2;
  ok(fi_inject_atomic(pair.a, &operand, 1, pair.b.address, 0, kKey, FI_UINT64, FI_SUM));
  EXPECT_EQ(fi_cntr_wait(&*pair.a.local, 1, 20'000), 0);
  EXPECT_EQ(target, 3);
}

}  // namespace
}  // namespace mpnd::test
