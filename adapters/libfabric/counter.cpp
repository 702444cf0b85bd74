#include "adapters/libfabric/counter.hpp"

namespace mpnd::provider {
namespace {

constexpr Counter::Field kDone = &mpnd_counter::done;
constexpr Counter::Field kFailed = &mpnd_counter::failed;

template <Counter::Field Field>
uint64_t counter_read(fid_cntr* counter) noexcept {
  return as<Counter>(counter).read(Field);
}

template <Counter::Field Field>
int counter_add(fid_cntr* counter, uint64_t amount) noexcept {
  as<Counter>(counter).value(Field) += amount;
  as<Counter>(counter).wake();
  return 0;
}

template <Counter::Field Field>
int counter_set(fid_cntr* counter, uint64_t value) noexcept {
  as<Counter>(counter).value(Field) = value;
  as<Counter>(counter).wake();
  return 0;
}

int counter_wait(fid_cntr* counter, uint64_t threshold, int timeout) {
  return as<Counter>(counter).wait_for(threshold, timeout);
}

constinit fi_ops counter_fid_ops =
    basic_ops(entry<close_object<Counter>>, unsupported, entry<control_waitable<Counter>>);
constinit fi_ops_cntr counter_ops{.size = sizeof(fi_ops_cntr),
                                  .read = counter_read<kDone>,
                                  .readerr = counter_read<kFailed>,
                                  .add = counter_add<kDone>,
                                  .set = counter_set<kDone>,
                                  .wait = entry<counter_wait>,
                                  .adderr = counter_add<kFailed>,
                                  .seterr = counter_set<kFailed>};

}  // namespace

Counter::Counter(Domain& owner, const fi_cntr_attr& attributes, void* context)
    : Object(FI_CLASS_CNTR, counter_fid_ops, context),
      Waitable(attributes.wait_obj, owner.threaded),
      domain(owner) {
  check_flags(attributes.flags, 0);
  if (attributes.events != FI_CNTR_EVENTS_COMP) refuse(FI_ENOSYS, "counters count completions");
  ops = &counter_ops;
}

uint64_t Counter::read(Field field) noexcept {
  try {
    const std::scoped_lock lock(mutex_);
    progress();
  } catch (const Refusal&) {  // NOLINT(bugprone-empty-catch): it is logged, and a read cannot fail.
  }
  return value(field);
}

int Counter::wait_for(uint64_t threshold, int timeout) {
  const uint64_t failed = value(kFailed);
  const bool decided =
      wait(timeout, [&] { return value(kDone) >= threshold || value(kFailed) != failed; });
  if (!decided) return -FI_ETIMEDOUT;
  return value(kDone) >= threshold ? 0 : -FI_EAVAIL;
}

bool Counter::has_news() {
  const std::scoped_lock lock(mutex_);
  const uint64_t total = value(kDone) + value(kFailed);
  return std::exchange(total_seen_, total) != total;
}

}  // namespace mpnd::provider
