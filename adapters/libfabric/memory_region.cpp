#include "adapters/libfabric/memory_region.hpp"

#include <chrono>

#include "adapters/libfabric/endpoint.hpp"

namespace mpnd::provider {
namespace {

/// A peer may know that its transfer is over before we do.
constexpr std::chrono::seconds kTransferPatience{1};

int mr_close(fid* object) {
  auto& region = as<MemoryRegion>(object);
  {
    const std::scoped_lock lock(region.domain->mutex);
    region.withdraw();
  }
  delete &region;
  return 0;
}

int mr_bind(fid* object, fid* other, uint64_t flags) {
  auto& region = as<MemoryRegion>(object);
  if (required(other).fclass == FI_CLASS_EP) return 0;  // It is on every endpoint already.
  if (other->fclass != FI_CLASS_CNTR) refuse(FI_EINVAL, "a region binds to a counter");
  check_flags(flags, FI_REMOTE_WRITE);
  const std::scoped_lock lock(region.domain->mutex);
  region.count_writes(as<Counter>(other));
  return 0;
}

int mr_control(fid*, int command, void*) noexcept { return command == FI_ENABLE ? 0 : -FI_ENOSYS; }

int mr_regattr(fid* domain, const fi_mr_attr* attributes, uint64_t flags, fid_mr** region) {
  check_flags(flags, FI_RMA_EVENT);
  if (domain->fclass != FI_CLASS_DOMAIN) refuse(FI_EINVAL, "memory is registered with a domain");
  auto& owner = as<Domain>(domain);
  auto*& result = required(region);
  const std::scoped_lock lock(owner.mutex);
  result = new MemoryRegion(owner, required(attributes));
  return 0;
}

int mr_regv(fid* domain, const iovec* segments, size_t count, uint64_t access, uint64_t offset,
            uint64_t key, uint64_t flags, fid_mr** region, void* context) {
  const fi_mr_attr attributes{segments, count, access, offset, key, context};
  return mr_regattr(domain, &attributes, flags, region);
}

int mr_reg(fid* domain, const void* buffer, size_t length, uint64_t access, uint64_t offset,
           uint64_t key, uint64_t flags, fid_mr** region, void* context) {
  const iovec segment{const_cast<void*>(buffer), length};
  return mr_regv(domain, &segment, 1, access, offset, key, flags, region, context);
}

constinit fi_ops mr_fid_ops = basic_ops(entry<mr_close>, entry<mr_bind>, mr_control);

}  // namespace

constinit fi_ops_mr registration_ops{.size = sizeof(fi_ops_mr),
                                     .reg = entry<mr_reg>,
                                     .regv = entry<mr_regv>,
                                     .regattr = entry<mr_regattr>};

void check_one_counter(const Use<Counter>& writes, const Endpoint& endpoint) {
  if (writes && endpoint.remote_writes && &*writes != &*endpoint.remote_writes) {
    refuse(FI_ENOSYS, "remote writes are counted by the region or by the endpoint, not by both");
  }
}

MemoryRegion::MemoryRegion(Domain& owner, const fi_mr_attr& attributes)
    : Object(FI_CLASS_MR, mr_fid_ops, attributes.context),
      domain(owner),
      rights_(((attributes.access & FI_REMOTE_READ) != 0 ? MPND_REMOTE_READ : 0) |
              ((attributes.access & FI_REMOTE_WRITE) != 0 ? MPND_REMOTE_WRITE : 0)) {
  if (attributes.iov_count != 1 || attributes.offset != 0) {
    refuse(FI_EINVAL, "a region is one segment, at offset 0");
  }
  const iovec& segment = required(attributes.mr_iov);
  key = attributes.requested_key;
  mem_desc = this;
  if (rights_ == 0) return;
  if (owner.regions.contains(key)) refuse(FI_ENOKEY, "another region has that key");
  mpnd_region wrapped = nullptr;
  const bool everything = segment.iov_base == nullptr && segment.iov_len >= PTRDIFF_MAX;
  check(everything ? mpnd_region_wrap_all(&wrapped)
                   : mpnd_region_wrap(segment.iov_base, segment.iov_len, &wrapped));
  region_.reset(wrapped);
  try {
    for (Endpoint* endpoint : owner.endpoints) expose(*endpoint);
    owner.regions.emplace(key, this);
  } catch (...) {
    withdraw();
    throw;
  }
}

void MemoryRegion::expose(Endpoint& endpoint) {
  if (writes) writes->watch(endpoint.handle());
  const mpnd_expose_attr attributes{.size = sizeof attributes,
                                    .flags = rights_ | MPND_CHOSEN_KEY,
                                    .key = key,
                                    .writes = counts_of(writes ? writes : endpoint.remote_writes),
                                    .reads = counts_of(endpoint.remote_reads)};
  uint64_t same_key = 0;
  check(mpnd_expose(endpoint.handle(), region_.get(), &attributes, &same_key));
}

void MemoryRegion::withdraw() {
  if (rights_ == 0) return;
  const auto deadline = std::chrono::steady_clock::now() + kTransferPatience;
  for (const Endpoint* endpoint : domain->endpoints) {
    while (mpnd_withdraw(endpoint->handle(), key) == MPND_ERR_BUSY) {
      if (std::chrono::steady_clock::now() > deadline) check(MPND_ERR_BUSY);
      mpnd_progress(endpoint->handle());
    }
  }
  if (writes) {
    for (const Endpoint* endpoint : domain->endpoints) writes->forget(endpoint->handle());
  }
  domain->regions.erase(key);
}

void MemoryRegion::count_writes(Counter& counter) {
  if (writes) refuse(FI_EINVAL, "the region has a counter already");
  if (&*counter.domain != &*domain) refuse(FI_EDOMAIN, "the counter is of another domain");
  if (rights_ == 0) refuse(FI_EINVAL, "no peer may write to the region");
  Use bound(counter);
  for (const Endpoint* endpoint : domain->endpoints) check_one_counter(bound, *endpoint);
  withdraw();
  writes = std::move(bound);
  domain->regions.emplace(key, this);
  for (Endpoint* endpoint : domain->endpoints) expose(*endpoint);
}

}  // namespace mpnd::provider
