#include "tests/model/simulation.hpp"

#include <array>
#include <iostream>
#include <sstream>

// Last, because of its macros.
#include <relacy/relacy.hpp>

#undef new
#undef delete
#undef memory_order_relaxed
#undef memory_order_acquire
#undef memory_order_release
#undef memory_order_acq_rel
#undef memory_order_seq_cst

namespace mpnd::model {
namespace {

/// An execution that takes more steps than this has a thread that waits for ever.
constexpr unsigned kStepLimit = 5000;

const Plan* plan;
bool any_stopped;

/// What the scheduling of one execution depends on.
struct Schedule {
  unsigned running = 0;  ///< Threads that have not finished; 0 while the scenario runs alone.
  unsigned stride = 1;   ///< The mean number of steps between switches.
  unsigned steps = 0;
  unsigned own_steps = 0;  ///< Of the thread that is to stop.
  bool stopped = false;
} schedule;

rl::debug_info info(Where where = Where::current()) {
  return {where.function_name(), where.file_name(), where.line()};
}

rl::memory_order order_for(Access access, std::memory_order order, Where where) {
  switch (plan->filter(access, order, where)) {
    case std::memory_order_relaxed:
      return rl::mo_relaxed;
    case std::memory_order_release:
      return rl::mo_release;
    case std::memory_order_acq_rel:
      return rl::mo_acq_rel;
    case std::memory_order_seq_cst:
      return rl::mo_seq_cst;
    default:
      return rl::mo_acquire;
  }
}

/// Comes before each access, and is the only place where threads switch. Left to itself Relacy
/// draws a thread for every access, so that one hardly ever gets far ahead of another.
void step(Where where) {
  if (schedule.running == 0) return;
  require(++schedule.steps < kStepLimit, "a thread waits for ever", where);
  if (plan->stop && plan->stop->thread == rl::thread_index() &&
      plan->stop->step == schedule.own_steps++ && schedule.running > 1) {
    schedule.stopped = any_stopped = true;
    rl::ctx().park_current_thread(false, false, false, info(where));
  } else if (choose(schedule.stride) == 0) {
    rl::ctx().sched();
  }
}

/// Relacy takes over operator new, and then calls a static's first allocation a leak.
struct Heap : rl::context {
  static void leave_to_malloc() { rl::ctx().*& Heap::disable_alloc_ = 1; }
};

struct Execution : rl::test_suite<Execution, kMaxThreads> {
  void before() {
    Heap::leave_to_malloc();
    schedule = {.stride = 1U << choose(5)};
    scenario = plan->make();
    schedule.running = plan->threads;
  }

  void thread(unsigned index) const {
    if (index >= plan->threads) return;
    scenario->run(index);
    if (--schedule.running == 1 && schedule.stopped && plan->stop) {
      rl::ctx().unpark_thread(static_cast<int>(plan->stop->thread), false, info());
    }
  }

  void after() const { scenario->finish(); }

  std::unique_ptr<Scenario> scenario;
};

}  // namespace

void require(bool condition, const char* what, Where where) {
  if (!condition) rl::ctx().fail_test(what, rl::test_result_user_assert_failed, info(where));
}

unsigned choose(unsigned count) { return rl::rand(count); }

Outcome simulate(const Plan& wanted) {
  plan = &wanted;
  any_stopped = false;
  std::ostream nowhere(nullptr);
  rl::test_params params;
  params.iteration_count = wanted.executions;
  params.execution_depth_limit = 100 * kStepLimit;  // Counts set-up too.
  params.output_stream = params.progress_stream = &nowhere;

  const auto run = rl::run_test<Execution, rl::random_scheduler<kMaxThreads>>;
  rl::ostringstream state;
  const bool passed = run(params, state, false) == rl::test_result_success;
  if (!passed && wanted.explain) {
    params.initial_state = state.str();
    params.collect_history = true;
    params.output_stream = &std::cout;
    run(params, state, true);
  }
  plan = nullptr;
  return {passed, any_stopped};
}

struct Word::State : rl::atomic<uint64_t> {};

Word::Word(uint64_t value, Where where) : state_(new State) {
  const rl::preemption_disabler alone(rl::ctx());
  state_->store(value, rl::mo_relaxed, info(where));
}

Word::~Word() { delete state_; }

uint64_t Word::load(std::memory_order order, Where where) const {
  step(where);
  const rl::preemption_disabler alone(rl::ctx());
  return state_->load(order_for(Access::kLoad, order, where), info(where));
}

void Word::store(uint64_t value, std::memory_order order, Where where) {
  step(where);
  const rl::preemption_disabler alone(rl::ctx());
  state_->store(value, order_for(Access::kStore, order, where), info(where));
}

uint64_t Word::begin_update(Where where) {
  step(where);
  return state_->debug_value();
}

void Word::finish_update(uint64_t value, std::memory_order order, Where where) {
  const rl::preemption_disabler alone(rl::ctx());
  state_->exchange(value, order_for(Access::kUpdate, order, where), info(where));
}

void Word::abandon_update(std::memory_order order, Where where) {
  const rl::preemption_disabler alone(rl::ctx());
  uint64_t other = ~state_->debug_value();
  state_->compare_exchange_strong(other, 0, order_for(Access::kFailedUpdate, order, where),
                                  info(where));
}

struct Watch::State : rl::var<int> {
  State() : var(0) {}
};

Watch::Watch() : state_(new State) {}
Watch::~Watch() { delete state_; }
void Watch::read() const { (*state_)(info()).load(); }
void Watch::write() { (*state_)(info()).store(0); }

void fence(Access kind, Where where) {
  step(where);
  const rl::preemption_disabler alone(rl::ctx());
  if (order_for(kind, std::memory_order_seq_cst, where) == rl::mo_relaxed) return;
  if (kind == Access::kHeavyFence) {
    rl::systemwide_fence(info(where));
  } else {
    rl::atomic_thread_fence(rl::mo_seq_cst, info(where));
  }
}

}  // namespace mpnd::model
