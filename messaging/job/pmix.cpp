// The PMIx client. Its library is loaded only by a process that joins a job, and is the one that
// the host's MPI uses if that has loaded one. PMIx's macros call functions that differ between its
// versions, so only the standard's calls and structs are used here.
#include <dlfcn.h>
#include <fmt/format.h>
#include <pmix.h>

#include <atomic>
#include <chrono>
#include <future>
#include <utility>

#include "messaging/job/launcher.hpp"
#include "runtime/base/status.hpp"

namespace mpnd {
namespace {

/// Never unloaded: it leaves exit handlers behind.
void* load_pmix() {
  for (const char* name : {"libpmix.so.2", MILLPOND_PMIX_FOLDER "/libpmix.so.2"}) {
    // Global: older versions' own plug-ins look for its symbols there.
    if (void* library = dlopen(name, RTLD_NOW | RTLD_GLOBAL)) return library;
  }
  raise(MPND_ERR_UNAVAILABLE, "cannot load PMIx: {}; add its folder to LD_LIBRARY_PATH", dlerror());
}

struct PmixCalls {
  void* find(const char* name) const {
    void* function = dlsym(library, name);
    if (function == nullptr) raise(MPND_ERR_UNAVAILABLE, "cannot use PMIx: {}", dlerror());
    return function;
  }

  void* library = load_pmix();
#define FIND(name) reinterpret_cast<decltype(&::name)>(find(#name))
  decltype(&PMIx_Init) init = FIND(PMIx_Init);
  decltype(&PMIx_Finalize) finalize = FIND(PMIx_Finalize);
  decltype(&PMIx_Put) put = FIND(PMIx_Put);
  decltype(&PMIx_Commit) commit = FIND(PMIx_Commit);
  decltype(&PMIx_Get) get = FIND(PMIx_Get);
  decltype(&PMIx_Fence_nb) fence = FIND(PMIx_Fence_nb);
  decltype(&PMIx_Error_string) error_string = FIND(PMIx_Error_string);
#undef FIND
};

struct FreeValue {
  void operator()(pmix_value_t* value) const noexcept {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};

/// A key can be put only once, so each exchange of the process has its own.
constinit std::atomic<uint64_t> exchanges;

class Pmix final : public Launcher {
 public:
  Pmix() {
    check(calls_.init(&job_, nullptr, 0), "reaching the launcher");
    rank = std::exchange(job_.rank, PMIX_RANK_WILDCARD);
    try {
      ranks = get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32;
    } catch (...) {
      calls_.finalize(nullptr, 0);
      throw;
    }
  }
  ~Pmix() override { calls_.finalize(nullptr, 0); }

  void exchange(const std::string& mine) override {
    key_ = fmt::format("millpond.{}", exchanges++);
    std::string bytes = '=' + mine;  // An empty object does not survive the journey.
    pmix_value_t value{.type = PMIX_BYTE_OBJECT, .data = {.bo = {bytes.data(), bytes.size()}}};
    check(calls_.put(PMIX_GLOBAL, key_.c_str(), &value), "publishing to the other ranks");
    check(calls_.commit(), "publishing to the other ranks");
    fence(true, {});
  }

  std::string given_by(uint32_t other) override {
    const auto value = get(other, key_.c_str(), PMIX_BYTE_OBJECT);
    return std::string(value->data.bo.bytes, value->data.bo.size).substr(1);
  }

  void barrier(const std::function<void()>& meanwhile) override { fence(false, meanwhile); }

 private:
  void check(pmix_status_t status, const char* action) const {
    if (status == PMIX_SUCCESS) return;
    raise(MPND_ERR_SYSTEM, "{} through PMIx: {}", action, calls_.error_string(status));
  }

  std::unique_ptr<pmix_value_t, FreeValue> get(pmix_rank_t whose, const char* key,
                                               pmix_data_type_t type) const {
    pmix_proc_t process = job_;
    process.rank = whose;
    pmix_value_t* found = nullptr;
    check(calls_.get(&process, key, nullptr, 0, &found), "reading what the job has published");
    std::unique_ptr<pmix_value_t, FreeValue> value(found);
    if (value->type != type) raise(MPND_ERR_PROTOCOL, "PMIx holds {} with another type", key);
    return value;
  }

  void fence(bool collect, const std::function<void()>& meanwhile) const {
    using Outcome = std::promise<pmix_status_t>;
    const auto finish = [](pmix_status_t status, void* outcome) {
      std::unique_ptr<Outcome>(static_cast<Outcome*>(outcome))->set_value(status);
    };
    const pmix_info_t info{.key = PMIX_COLLECT_DATA,
                           .value = {.type = PMIX_BOOL, .data = {.flag = collect}}};
    auto outcome = std::make_unique<Outcome>();
    std::future<pmix_status_t> done = outcome->get_future();
    Outcome* passed = outcome.release();
    const pmix_status_t started = calls_.fence(&job_, 1, &info, 1, finish, passed);
    if (started != PMIX_SUCCESS) {
      finish(started == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : started, passed);
    }
    while (meanwhile && done.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      meanwhile();
    }
    check(done.get(), "waiting for the other ranks");
  }

  PmixCalls calls_;
  pmix_proc_t job_{};
  std::string key_;
};

}  // namespace

std::unique_ptr<Launcher> connect_to_pmix() { return std::make_unique<Pmix>(); }

}  // namespace mpnd
