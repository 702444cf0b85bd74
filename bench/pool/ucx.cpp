// UCX's mpool, which one thread at a time may use.
#include <ucp/api/ucp_version.h>
#include <ucs/datastruct/mpool.h>

#include <climits>

#include "bench/pool/loops.hpp"

namespace bench::pool {
namespace {

struct Ucx {
  ucs_mpool_t* pool;

  [[nodiscard]] void* get() const { return checked(ucs_mpool_get(pool)); }
  static void put(void* object) { ucs_mpool_put(object); }
};

ucs_status_t initialize(ucs_mpool_t* pool) {
  static ucs_mpool_ops_t operations{ucs_mpool_chunk_malloc, ucs_mpool_chunk_free};
#if UCP_API_VERSION >= UCP_VERSION(1, 14)
  ucs_mpool_params_t parameters;
  ucs_mpool_params_reset(&parameters);
  parameters.elem_size = kObjectSize;
  parameters.elems_per_chunk = kLargestBurst;
  parameters.ops = &operations;
  parameters.name = "bench";
  return ucs_mpool_init(&parameters, pool);
#else
  return ucs_mpool_init(pool, 0, kObjectSize, 0, 64, kLargestBurst, UINT_MAX, &operations, "bench");
#endif
}

}  // namespace

void add_ucx(const Run& run, std::vector<Entrant>& entrants) {
  run.note("UCX " + std::to_string(UCP_API_MAJOR) + "." + std::to_string(UCP_API_MINOR));
  auto pool = std::make_unique<ucs_mpool_t>();
  if (initialize(pool.get()) != UCS_OK) throw std::runtime_error("ucs_mpool_init failed");
  const std::shared_ptr<ucs_mpool_t> owner(pool.release(), [](ucs_mpool_t* done) {
    ucs_mpool_cleanup(done, 1);
    delete done;
  });
  entrants.push_back(enter("ucx", Ucx{owner.get()}, owner));
}

}  // namespace bench::pool
