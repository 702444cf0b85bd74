#include "tests/model/check.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <string>

#include "runtime/base/system.hpp"

namespace mpnd::model {
namespace {

using enum std::memory_order;

/// One place in the source that orders memory. Every instance of a template shares it.
struct Site {
  Access access;
  std::memory_order order;
  Where where;

  bool operator==(const Site& other) const {
    return where.line() == other.where.line() && where.column() == other.where.column() &&
           access == other.access && order == other.order &&
           std::string_view(where.file_name()) == other.where.file_name();
  }
};

struct Weakening {
  Site site;
  std::memory_order to;
};

std::vector<Site> sites;
Weakening weakening;

std::memory_order note_site(Access access, std::memory_order order, Where where) {
  const Site site{access, order, where};
  if (order != relaxed && std::ranges::find(sites, site) == sites.end()) sites.push_back(site);
  return order;
}

std::memory_order weaken_site(Access access, std::memory_order order, Where where) {
  return weakening.site == Site{access, order, where} ? weakening.to : order;
}

/// The orders that are one step weaker.
std::vector<std::memory_order> weaker(const Site& site) {
  if (site.order == acq_rel) return {acquire, release};
  if (site.order != seq_cst) return {relaxed};
  switch (site.access) {
    case Access::kLoad:
    case Access::kFailedUpdate:
      return {acquire};
    case Access::kStore:
      return {release};
    case Access::kUpdate:
      return {acq_rel};
    default:
      return {relaxed};
  }
}

/// Such as "ring.hpp:40 commit: store release -> relaxed".
std::string describe(const Weakening& change) {
  constexpr std::array kAccesses{"load",          "store", "update",
                                 "failed update", "fence", "heavy fence"};
  constexpr std::array kOrders{"relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"};
  const Site& site = change.site;
  std::string_view file = site.where.file_name();
  file.remove_prefix(file.rfind('/') + 1);
  std::string_view function = site.where.function_name();
  function = function.substr(0, function.find('('));
  function.remove_prefix(function.find_last_of(": ") + 1);
  return fmt::format("{}:{} {}: {} {} -> {}", file, site.where.line(), function,
                     kAccesses[static_cast<size_t>(site.access)],
                     kOrders[static_cast<size_t>(site.order)],
                     kOrders[static_cast<size_t>(change.to)]);
}

/// Runs the scenario freely, and then with each thread stopped at each of its steps in turn.
bool passes(const Case& test, OrderFilter filter, bool explain) {
  const Effort& effort = test.effort;
  Plan plan{test.make, effort.threads, effort.executions, filter, explain, std::nullopt};
  if (!simulate(plan).passed) return false;
  plan.executions = effort.parked_executions;
  unsigned stops = 0;
  for (unsigned thread = 0; thread < effort.threads && plan.executions > 0; ++thread) {
    for (unsigned step = 0;; ++step, ++stops) {
      plan.stop = {thread, step};
      const Outcome outcome = simulate(plan);
      if (!outcome.passed) {
        if (explain) fmt::print("with thread {} stopped at its step {}:\n", thread, step);
        return false;
      }
      if (!outcome.stopped) break;
    }
  }
  if (explain) {
    fmt::print("passed  {}: {} executions, and {} at each of {} stops\n", test.name,
               effort.executions, plan.executions, stops);
  }
  return true;
}

/// In a process of its own, since broken code may crash, and a failed execution is never unwound.
bool is_noticed(const Weakening& change, const std::vector<Case>& cases) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child == 0) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    weakening = change;
    const auto survives = [](const Case& test) { return passes(test, weaken_site, false); };
    _exit(std::ranges::all_of(cases, survives) ? 0 : 1);
  }
  int status = 0;
  if (child < 0 || uninterrupted([&] { return waitpid(child, &status, 0); }) < 0) return false;
  return WIFSIGNALED(status) ? WTERMSIG(status) != SIGKILL : WEXITSTATUS(status) == 1;
}

bool is_accounted_for(const Weakening& change, const Check& what) {
  const std::string text = describe(change);
  for (const Excuse& excuse : what.excuses) {
    if (text.find(excuse.site) == text.npos) continue;
    fmt::print("excused {} ({})\n", text, excuse.reason);
    return true;
  }
  const bool noticed = is_noticed(change, what.cases);
  fmt::print("{} {}\n", noticed ? "noticed" : "MISSED ", text);
  return noticed;
}

}  // namespace

int check(const Check& what) {
  for (const Case& test : what.cases) {
    if (test.effort.threads > kMaxThreads || !passes(test, note_site, true)) {
      fmt::print("FAILED  {}\n", test.name);
      return 1;
    }
  }
  std::erase_if(sites, [&](const Site& site) {
    const std::string_view file = site.where.file_name();
    return file.find(what.files) == file.npos || file.find("tests/model/") != file.npos;
  });
  if (sites.empty()) fmt::print("FAILED  no scenario reaches an order in \"{}\"\n", what.files);
  bool complete = !sites.empty();
  for (const Site& site : sites) {
    for (const std::memory_order to : weaker(site)) complete &= is_accounted_for({site, to}, what);
  }
  return complete ? 0 : 1;
}

}  // namespace mpnd::model
