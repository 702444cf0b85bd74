#include "adapters/libfabric/address_vector.hpp"

#include <string_view>

#include "adapters/libfabric/endpoint.hpp"

namespace mpnd::provider {
namespace {

int av_insert(fid_av* av, const void* bytes, size_t count, fi_addr_t* indices, uint64_t flags,
              void* context) {
  check_flags(flags, FI_MORE | FI_SYNC_ERR);
  auto& vector = as<AddressVector>(av);
  int* errors = (flags & FI_SYNC_ERR) != 0 ? &required(static_cast<int*>(context)) : nullptr;
  const std::scoped_lock lock(vector.domain->mutex);
  int inserted = 0;
  for (size_t each = 0; each < count; ++each) {
    const mpnd_address& address = (&required(static_cast<const mpnd_address*>(bytes)))[each];
    const mpnd_status status = is_any_address(&address) ? MPND_OK : mpnd_address_check(&address);
    if (status != MPND_OK) FI_WARN(&identity, FI_LOG_AV, "%s\n", mpnd_last_error());
    const fi_addr_t index = status == MPND_OK ? vector.insert(address) : FI_ADDR_NOTAVAIL;
    if (indices != nullptr) indices[each] = index;
    if (errors != nullptr) errors[each] = status == MPND_OK ? 0 : error_of(status);
    inserted += status == MPND_OK ? 1 : 0;
  }
  return inserted;
}

int av_remove(fid_av* av, fi_addr_t* indices, size_t count, uint64_t flags) {
  check_flags(flags, 0);
  auto& vector = as<AddressVector>(av);
  const std::scoped_lock lock(vector.domain->mutex);
  for (size_t each = 0; each < count; ++each) vector.remove((&required(indices))[each]);
  return 0;
}

int av_lookup(fid_av* av, fi_addr_t index, void* buffer, size_t* size) {
  auto& vector = as<AddressVector>(av);
  const std::scoped_lock lock(vector.domain->mutex);
  copy_address(vector.at(index), buffer, required(size));
  return 0;
}

const char* av_straddr(fid_av*, const void* address, char* buffer, size_t* size) noexcept {
  if (address == nullptr || size == nullptr) return nullptr;
  // A digest, because these strings end up in logs and an address holds a secret.
  const std::string_view bytes(static_cast<const char*>(address), sizeof(mpnd_address));
  const size_t digest = std::hash<std::string_view>{}(bytes);
  *size = 1 + std::snprintf(buffer, buffer != nullptr ? *size : 0, "millpond://%016zx", digest);
  return buffer;
}

constinit fi_ops av_fid_ops = basic_ops(entry<close_object<AddressVector>>);
constinit fi_ops_av av_ops{.size = sizeof(fi_ops_av),
                           .insert = entry<av_insert>,
                           .insertsvc = unsupported,
                           .insertsym = unsupported,
                           .remove = entry<av_remove>,
                           .lookup = entry<av_lookup>,
                           .straddr = av_straddr,
                           .av_set = unsupported};

}  // namespace

AddressVector::AddressVector(Domain& owner, fi_av_attr& attributes, void* context)
    : Object(FI_CLASS_AV, av_fid_ops, context), domain(owner) {
  if (attributes.name != nullptr || attributes.rx_ctx_bits != 0 ||
      (attributes.flags & ~FI_SYMMETRIC) != 0) {
    refuse(FI_ENOSYS, "an address vector is private and synchronous, and has no receive contexts");
  }
  if (attributes.type == FI_AV_UNSPEC) attributes.type = FI_AV_TABLE;
  ops = &av_ops;
}

fi_addr_t AddressVector::insert(const mpnd_address& address) {
  if (removed_.empty()) {
    addresses_.push_back(address);
    return addresses_.size() - 1;
  }
  const fi_addr_t index = removed_.extract(removed_.begin()).value();
  addresses_[index] = address;
  return index;
}

void AddressVector::remove(fi_addr_t index) {
  const mpnd_address& address = at(index);
  removed_.insert(index);
  for (Endpoint* endpoint : domain->endpoints) {
    if (&*endpoint->addresses == this) endpoint->forget_peer(index, address);
  }
}

const mpnd_address& AddressVector::at(fi_addr_t index) const {
  if (index >= addresses_.size() || removed_.contains(index)) {
    refuse(FI_EINVAL, "the address is not in the address vector");
  }
  return addresses_[index];
}

}  // namespace mpnd::provider
