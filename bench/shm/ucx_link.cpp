#include "bench/shm/ucx_link.hpp"

#include <unistd.h>

#include <cstdlib>
#include <stdexcept>

#include "bench/harness/ucx_tuning.hpp"

namespace bench {
namespace {

bool ucx_yields = false;

/// What the user has set wins, so that other settings can be tried.
void suggest(const std::string& setting) {
  const size_t equals = setting.find('=');
  setenv(setting.substr(0, equals).c_str(), &setting[equals + 1], 0);
}

}  // namespace

void tune_ucx() {
  for (const char* setting : kUcxTuning) suggest(setting);
}

void make_ucx_yield() { ucx_yields = true; }

UcxLink::UcxLink(const Rank& rank, bool shared)
    : source_(uint64_t{rank.index()} << kTagBits), yields_(ucx_yields) {
  suggest("UCX_NET_DEVICES=lo");       // Or it listens on every network, though none is used.
  dup2(STDERR_FILENO, STDOUT_FILENO);  // It logs to standard output, which is for results.
  const ucp_params_t wanted{
      .field_mask = UCP_PARAM_FIELD_FEATURES,
      .features = UCP_FEATURE_TAG | UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_AMO64};
  ucp_context_h new_context = nullptr;
  check(ucp_init(&wanted, nullptr, &new_context));
  context_.reset(new_context);

  const ucp_worker_params_t threads{
      .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
      .thread_mode = shared ? UCS_THREAD_MODE_MULTI : UCS_THREAD_MODE_SERIALIZED};
  ucp_worker_h new_worker = nullptr;
  check(ucp_worker_create(context(), &threads, &new_worker));
  worker_.reset(new_worker);

  ucp_worker_attr_t granted{.field_mask =
                                UCP_WORKER_ATTR_FIELD_THREAD_MODE | UCP_WORKER_ATTR_FIELD_ADDRESS};
  check(ucp_worker_query(worker(), &granted));
  const std::string mine(reinterpret_cast<char*>(granted.address), granted.address_length);
  ucp_worker_release_address(worker(), granted.address);
  if (shared && granted.thread_mode != UCS_THREAD_MODE_MULTI) {
    throw std::runtime_error("this UCX was built without --enable-mt");
  }

  for (const std::string& address : rank.exchange(mine)) {
    const ucp_ep_params_t peer{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                               .address = reinterpret_cast<const ucp_address_t*>(address.data())};
    check(ucp_ep_create(worker(), &peer, &endpoints_.emplace_back()));
  }
  finish(started(ucp_worker_flush_nbx(worker(), &kNoOptions)));
  rank.barrier([&] { progress(); });
}

void UcxLink::fail(ucs_status_t status) {
  throw std::runtime_error(std::string("UCX: ") + ucs_status_string(status));
}

}  // namespace bench
