// Atomics.
#include <algorithm>
#include <optional>

#include "adapters/libfabric/one_sided.hpp"

namespace mpnd::provider {
namespace {

enum class Family { kPlain, kFetch, kCompare };

struct Operation {
  mpnd_atomic_op op;
  mpnd_type type;
  size_t size;  ///< Of an element.
};

static_assert(int{FI_INT8} == MPND_INT8 && int{FI_UINT32} == MPND_UINT32 &&
                  int{FI_DOUBLE} == MPND_DOUBLE,
              "our types are libfabric's first ten, in its order");
constexpr std::array<size_t, MPND_DOUBLE + 1> kTypeSizes{1, 1, 2, 2, 4, 4, 8, 8, 4, 8};

std::optional<mpnd_atomic_op> op_of(Family family, fi_op op) noexcept {
  if (family == Family::kCompare) {
    if (op == FI_CSWAP) return MPND_COMPARE_SWAP;
    if (op == FI_MSWAP) return MPND_MASKED_WRITE;
    return {};
  }
  static constexpr std::pair<fi_op, mpnd_atomic_op> kOps[] = {
      {FI_SUM, MPND_ADD},          {FI_ATOMIC_WRITE, MPND_WRITE},
      {FI_MIN, MPND_MIN},          {FI_MAX, MPND_MAX},
      {FI_PROD, MPND_MULTIPLY},    {FI_LOR, MPND_LOGICAL_OR},
      {FI_LAND, MPND_LOGICAL_AND}, {FI_LXOR, MPND_LOGICAL_XOR},
      {FI_BOR, MPND_OR},           {FI_BAND, MPND_AND},
      {FI_BXOR, MPND_XOR}};
  for (const auto& [theirs, ours] : kOps) {
    if (theirs == op) return ours;
  }
  if (op == FI_ATOMIC_READ && family == Family::kFetch) return MPND_READ;
  return {};
}

std::optional<Operation> operation_of(Family family, fi_datatype type, fi_op op) noexcept {
  const std::optional ours = op_of(family, op);
  if (!ours || static_cast<size_t>(type) >= kTypeSizes.size()) return {};
  if (*ours >= MPND_AND && type >= FI_FLOAT) return {};
  return Operation{*ours, static_cast<mpnd_type>(type), kTypeSizes[type]};
}

/// Walks one of a call's lists of segments. One that the call does not use has no end.
class Elements {
 public:
  Elements() = default;
  Elements(const fi_ioc* parts, size_t count, size_t total) : parts_(segments_of(parts, count)) {
    size_t found = 0;
    for (const fi_ioc& part : parts_) found += part.count;
    if (found != total) refuse(FI_EINVAL, "the local and remote segments differ in their counts");
  }

  /// How many lie together from here on.
  size_t run() noexcept {
    for (; !parts_.empty() && used_ == parts_.front().count; used_ = 0) parts_ = parts_.subspan(1);
    return parts_.empty() ? SIZE_MAX : parts_.front().count - used_;
  }

  void* take(size_t count, size_t size) noexcept {
    if (parts_.empty() || parts_.front().addr == nullptr) return nullptr;
    return static_cast<char*>(parts_.front().addr) + std::exchange(used_, used_ + count) * size;
  }

 private:
  std::span<const fi_ioc> parts_;
  size_t used_ = 0;
};

struct List {
  const fi_ioc* parts;
  size_t count;
};

/// Makes an update of each run that lies together in all the lists. Updates complete in order, and
/// the last fails if any does, so only that one reports.
ssize_t update(Endpoint& endpoint, Family family, const fi_msg_atomic& message, List compare_list,
               List result_list, const mpnd_options& options) {
  const std::optional operation = operation_of(family, message.datatype, message.op);
  if (!operation) refuse(FI_EOPNOTSUPP, "there is no such atomic on that type");
  const fi_rma_ioc& target = target_of(message);
  if (target.count > MPND_ATOMIC_MAX / operation->size) {
    refuse(FI_EMSGSIZE, "the atomic has more elements than fi_query_atomic allows");
  }
  if (target.addr > PTRDIFF_MAX) refuse(FI_EINVAL, "the remote segment is beyond any region");
  const auto elements = [&](bool used, List list) {
    return used ? Elements(list.parts, list.count, target.count) : Elements();
  };
  Elements operands = elements(operation->op != MPND_READ, {message.msg_iov, message.iov_count});
  Elements compares = elements(family == Family::kCompare, compare_list);
  Elements results = elements(family != Family::kPlain, result_list);
  const mpnd_peer peer = endpoint.peer(message.addr);
  for (size_t done = 0;;) {
    const size_t count =
        std::min({target.count - done, operands.run(), compares.run(), results.run()});
    const mpnd_update part{.op = operation->op,
                           .type = operation->type,
                           .count = count,
                           .operand = operands.take(count, operation->size),
                           .compare = compares.take(count, operation->size),
                           .result = results.take(count, operation->size)};
    const uint64_t offset = target.addr + done * operation->size;
    done += count;
    const bool last = done == target.count;
    const mpnd_status status = mpnd_atomic(endpoint.handle(), peer, target.key, offset, &part,
                                           last ? &options : nullptr, nullptr);
    if (last) return accessed(endpoint, status);
    check(status);
  }
}

ssize_t update(fid_ep* ep, Family family, const fi_msg_atomic& message, List compares, List results,
               uint64_t flags) {
  check_flags(flags, kAccessFlags);
  auto& endpoint = as<Endpoint>(ep);
  const Use<Counter>& counter = family == Family::kPlain ? endpoint.writes : endpoint.reads;
  return update(endpoint, family, message, compares, results,
                endpoint.transmit.options(flags, message.context, counter));
}

/// A message of one remote segment, with as many elements as `sized` has.
struct AtomicAccess {
  AtomicAccess(List operands, List sized, fi_addr_t peer, uint64_t offset, uint64_t key,
               fi_datatype type, fi_op op, void* context)
      : target{offset, 0, key},
        message{operands.parts, nullptr, operands.count, peer, &target, 1, type, op, context} {
    for (const fi_ioc& part : segments_of(sized.parts, sized.count)) target.count += part.count;
  }
  AtomicAccess(const AtomicAccess&) = delete;

  fi_rma_ioc target;
  fi_msg_atomic message;
};

uint64_t default_flags(fid_ep* ep) noexcept { return as<Endpoint>(ep).transmit.default_flags; }

// libfabric's calls.

ssize_t atomic_writemsg(fid_ep* ep, const fi_msg_atomic* message, uint64_t flags) {
  return update(ep, Family::kPlain, required(message), {}, {}, flags);
}

ssize_t atomic_writev(fid_ep* ep, const fi_ioc* parts, void**, size_t count, fi_addr_t to,
                      uint64_t offset, uint64_t key, fi_datatype type, fi_op op, void* context) {
  const AtomicAccess access({parts, count}, {parts, count}, to, offset, key, type, op, context);
  return atomic_writemsg(ep, &access.message, default_flags(ep));
}

ssize_t atomic_write(fid_ep* ep, const void* buffer, size_t count, void*, fi_addr_t to,
                     uint64_t offset, uint64_t key, fi_datatype type, fi_op op, void* context) {
  const fi_ioc part{const_cast<void*>(buffer), count};
  return atomic_writev(ep, &part, nullptr, 1, to, offset, key, type, op, context);
}

ssize_t atomic_inject(fid_ep* ep, const void* buffer, size_t count, fi_addr_t to, uint64_t offset,
                      uint64_t key, fi_datatype type, fi_op op) {
  const fi_ioc part{const_cast<void*>(buffer), count};
  const AtomicAccess access({&part, 1}, {&part, 1}, to, offset, key, type, op, nullptr);
  auto& endpoint = as<Endpoint>(ep);
  return update(endpoint, Family::kPlain, access.message, {}, {}, inject_options(endpoint));
}

ssize_t atomic_readwritemsg(fid_ep* ep, const fi_msg_atomic* message, fi_ioc* results, void**,
                            size_t result_count, uint64_t flags) {
  return update(ep, Family::kFetch, required(message), {}, {results, result_count}, flags);
}

ssize_t atomic_readwritev(fid_ep* ep, const fi_ioc* parts, void**, size_t count, fi_ioc* results,
                          void**, size_t result_count, fi_addr_t to, uint64_t offset, uint64_t key,
                          fi_datatype type, fi_op op, void* context) {
  const List fetched{results, result_count};
  const AtomicAccess access({parts, count}, fetched, to, offset, key, type, op, context);
  return update(ep, Family::kFetch, access.message, {}, fetched, default_flags(ep));
}

ssize_t atomic_readwrite(fid_ep* ep, const void* buffer, size_t count, void*, void* result, void*,
                         fi_addr_t to, uint64_t offset, uint64_t key, fi_datatype type, fi_op op,
                         void* context) {
  const fi_ioc part{const_cast<void*>(buffer), count};
  fi_ioc fetched{result, count};
  return atomic_readwritev(ep, &part, nullptr, 1, &fetched, nullptr, 1, to, offset, key, type, op,
                           context);
}

ssize_t atomic_compwritemsg(fid_ep* ep, const fi_msg_atomic* message, const fi_ioc* compares,
                            void**, size_t compare_count, fi_ioc* results, void**,
                            size_t result_count, uint64_t flags) {
  return update(ep, Family::kCompare, required(message), {compares, compare_count},
                {results, result_count}, flags);
}

ssize_t atomic_compwritev(fid_ep* ep, const fi_ioc* parts, void**, size_t count,
                          const fi_ioc* compares, void**, size_t compare_count, fi_ioc* results,
                          void**, size_t result_count, fi_addr_t to, uint64_t offset, uint64_t key,
                          fi_datatype type, fi_op op, void* context) {
  const AtomicAccess access({parts, count}, {parts, count}, to, offset, key, type, op, context);
  return update(ep, Family::kCompare, access.message, {compares, compare_count},
                {results, result_count}, default_flags(ep));
}

ssize_t atomic_compwrite(fid_ep* ep, const void* buffer, size_t count, void*, const void* compare,
                         void*, void* result, void*, fi_addr_t to, uint64_t offset, uint64_t key,
                         fi_datatype type, fi_op op, void* context) {
  const fi_ioc part{const_cast<void*>(buffer), count};
  const fi_ioc compared{const_cast<void*>(compare), count};
  fi_ioc fetched{result, count};
  return atomic_compwritev(ep, &part, nullptr, 1, &compared, nullptr, 1, &fetched, nullptr, 1, to,
                           offset, key, type, op, context);
}

template <Family Asked>
int atomic_valid(fid_ep*, fi_datatype type, fi_op op, size_t* count) noexcept {
  const std::optional operation = operation_of(Asked, type, op);
  if (!operation) return -FI_EOPNOTSUPP;
  if (count != nullptr) *count = MPND_ATOMIC_MAX / operation->size;
  return 0;
}

}  // namespace

int query_atomic(fid_domain*, fi_datatype type, fi_op op, fi_atomic_attr* attributes,
                 uint64_t flags) {
  if ((flags & FI_TAGGED) != 0) return -FI_EOPNOTSUPP;
  check_flags(flags, (flags & FI_FETCH_ATOMIC) != 0 ? FI_FETCH_ATOMIC : FI_COMPARE_ATOMIC);
  const Family family = flags == 0                 ? Family::kPlain
                        : flags == FI_FETCH_ATOMIC ? Family::kFetch
                                                   : Family::kCompare;
  const std::optional operation = operation_of(family, type, op);
  if (!operation) return -FI_EOPNOTSUPP;
  required(attributes) = {.count = MPND_ATOMIC_MAX / operation->size, .size = operation->size};
  return 0;
}

constinit fi_ops_atomic atomic_ops{.size = sizeof(fi_ops_atomic),
                                   .write = entry<atomic_write>,
                                   .writev = entry<atomic_writev>,
                                   .writemsg = entry<atomic_writemsg>,
                                   .inject = entry<atomic_inject>,
                                   .readwrite = entry<atomic_readwrite>,
                                   .readwritev = entry<atomic_readwritev>,
                                   .readwritemsg = entry<atomic_readwritemsg>,
                                   .compwrite = entry<atomic_compwrite>,
                                   .compwritev = entry<atomic_compwritev>,
                                   .compwritemsg = entry<atomic_compwritemsg>,
                                   .writevalid = atomic_valid<Family::kPlain>,
                                   .readwritevalid = atomic_valid<Family::kFetch>,
                                   .compwritevalid = atomic_valid<Family::kCompare>};

}  // namespace mpnd::provider
