#include "transport/shm/segment.hpp"

#include "runtime/base/status.hpp"
#include "tests/support/confinement.hpp"

namespace mpnd::test {
namespace {

TEST(Segment, HasARecordForItsBellAndForEachOfTheMostLocalPeers) {
  in_own_process([] {
    if (!kSanitized) leave_address_space(4 * kMiB);
    shm::Segment segment(0);
    const auto add = [&] { segment.add_record<uint64_t>(); };
    const uint64_t& first = segment.add_record<uint64_t>();
    for (int peer = 0; peer < 8191; ++peer) add();
    is(guarded(add), MPND_ERR_LIMIT, "8191 connected peers");
    segment.remove_record(&first);
    ok(guarded(add));
  });
}

}  // namespace
}  // namespace mpnd::test
