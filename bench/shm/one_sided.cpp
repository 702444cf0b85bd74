// Put, get and fetch-and-add, on memory that each library allocates so that its peers can map it.
#include <millpond/rma.h>

#include "bench/shm/contest.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

/// Each rank has a region, and rank 0 reaches rank 1's. Puts and gets are done after a flush.
template <class Link>
class Remote;

template <>
class Remote<Link> {
 public:
  Remote(Link& link, const Rank& rank, size_t bytes) : link_(link) {
    mpnd_region region = nullptr;
    millpond::check(mpnd_region_alloc(bytes, &region));
    const millpond::Owned<mpnd_region, mpnd_region_release> ours(region);
    millpond::check(mpnd_region_query(region, &info_));
    millpond::check(mpnd_expose(link.endpoint(), region, nullptr, &key_));
    key_ = rank.gather(key_)[1];
  }

  [[nodiscard]] std::byte* local() const { return static_cast<std::byte*>(info_.base); }

  void put(size_t offset, Bytes from) {
    link_.persist([&] {
      return mpnd_put(link_.endpoint(), 1, key_, offset, from.data(), from.size(), nullptr,
                      nullptr);
    });
  }

  void get(size_t offset, Bytes to) {
    link_.persist([&] {
      return mpnd_get(link_.endpoint(), 1, key_, offset, to.data(), to.size(), nullptr, nullptr);
    });
  }

  uint64_t fetch_add(uint64_t amount) {
    uint64_t old = 0;
    const mpnd_update update{MPND_ADD, MPND_UINT64, 1, &amount, nullptr, &old};
    complete([&](mpnd_request* request) {
      return mpnd_atomic(link_.endpoint(), 1, key_, 0, &update, nullptr, request);
    });
    return old;
  }

  void flush() {
    complete(
        [&](mpnd_request* request) { return mpnd_flush(link_.endpoint(), 1, nullptr, request); });
  }

 private:
  void complete(const auto& start) {
    mpnd_request request = MPND_NO_REQUEST;
    link_.persist([&] { return start(&request); });
    if (request != MPND_NO_REQUEST) link_.wait({&request, 1});
  }

  Link& link_;
  mpnd_region_info info_{};
  uint64_t key_ = 0;
};

template <>
class Remote<UcxLink> {
 public:
  Remote(UcxLink& link, const Rank& rank, size_t bytes) : link_(link), peer_(link.endpoint(1)) {
    const ucp_mem_map_params_t wanted{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .length = bytes,
        .flags = UCP_MEM_MAP_ALLOCATE};
    UcxLink::check(ucp_mem_map(link.context(), &wanted, &memory_));
    UcxLink::check(ucp_mem_query(memory_, &info_));
    std::memset(local(), 0, bytes);
    address_ = rank.gather(reinterpret_cast<uint64_t>(local()))[1];
    void* packed = nullptr;
    size_t length = 0;
    UcxLink::check(ucp_rkey_pack(link.context(), memory_, &packed, &length));
    const std::string theirs = rank.exchange({static_cast<char*>(packed), length})[1];
    ucp_rkey_buffer_release(packed);
    UcxLink::check(ucp_ep_rkey_unpack(peer_, theirs.data(), &key_));
  }
  Remote(const Remote&) = delete;
  ~Remote() {
    ucp_rkey_destroy(key_);
    ucp_mem_unmap(link_.context(), memory_);
  }

  [[nodiscard]] std::byte* local() const { return static_cast<std::byte*>(info_.address); }

  void put(size_t offset, Bytes from) {
    forget(ucp_put_nbx(peer_, from.data(), from.size(), address_ + offset, key_,
                       &UcxLink::kNoOptions));
  }

  void get(size_t offset, Bytes to) {
    forget(ucp_get_nbx(peer_, to.data(), to.size(), address_ + offset, key_, &UcxLink::kNoOptions));
  }

  uint64_t fetch_add(uint64_t amount) {
    fetch_.reply_buffer = &old_;
    link_.finish(UcxLink::started(
        ucp_atomic_op_nbx(peer_, UCP_ATOMIC_OP_ADD, &amount, 1, address_, key_, &fetch_)));
    return old_;
  }

  void flush() { link_.finish(UcxLink::started(ucp_ep_flush_nbx(peer_, &UcxLink::kNoOptions))); }

 private:
  static void forget(ucs_status_ptr_t outcome) {
    if (void* request = UcxLink::started(outcome)) ucp_request_free(request);
  }

  UcxLink& link_;
  ucp_ep_h peer_;
  ucp_mem_h memory_ = nullptr;
  ucp_mem_attr_t info_{.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
  ucp_rkey_h key_ = nullptr;
  uint64_t address_ = 0;
  uint64_t old_ = 0;
  ucp_request_param_t fetch_{
      .op_attr_mask = UCP_OP_ATTR_FIELD_DATATYPE | UCP_OP_ATTR_FIELD_REPLY_BUFFER,
      .datatype = ucp_dt_make_contig(sizeof(uint64_t))};
};

template <>
class Remote<BareLink> {
 public:
  Remote(BareLink& link, const Rank& /*rank*/, size_t /*bytes*/) : region_(link.region()) {}

  [[nodiscard]] std::byte* local() const { return region_; }
  void put(size_t offset, Bytes from) {
    BareLink::copy(region_ + offset, from.data(), from.size());
  }
  void get(size_t offset, Bytes to) { BareLink::copy(to.data(), region_ + offset, to.size()); }
  uint64_t fetch_add(uint64_t amount) { return BareLink::number_in(region_).fetch_add(amount); }
  static void flush() { std::atomic_thread_fence(std::memory_order_seq_cst); }

 private:
  std::byte* region_;
};

enum class Access { kPut, kGet, kFetchAdd };

/// A round is a window of accesses by rank 0, and a flush. Rank 1 waits in a receive meanwhile. It
/// writes what the gets expect beforehand, and checks what the last puts left afterwards.
template <class Link, Access kAccess>
class Accesses {
 public:
  Accesses(Link& link, const Rank& rank, const Shape& shape)
      : link_(link),
        is_origin_(rank.index() == 0),
        size_(shape.size),
        window_(shape.window),
        remote_(link, rank, std::max<size_t>(size_ * window_, 8)),
        buffers_(window_, shape) {}

  void run(uint64_t rounds, Touch touch) {
    const uint64_t first = number_;
    number_ += rounds * window_;
    if (is_origin_) {
      link_.receive(1, 0, {});
      for (uint64_t number = first; number < number_; number += window_) {
        access_window(kAccess == Access::kGet ? first : number, touch);
      }
      link_.send(1, 0, {});
      return;
    }
    for (size_t index = 0; kAccess == Access::kGet && index < window_; ++index) {
      write_payload(slot(index), first + index, touch);
    }
    link_.send(0, 0, {});
    link_.receive(0, 0, {});
    for (size_t index = 0; kAccess == Access::kPut && index < window_; ++index) {
      check_payload(slot(index), number_ - window_ + index, touch);
    }
  }

 private:
  [[nodiscard]] Bytes slot(size_t index) const { return {remote_.local() + index * size_, size_}; }

  void access_window(uint64_t number, Touch touch) {
    for (size_t index = 0; index < window_; ++index) {
      if constexpr (kAccess == Access::kPut) {
        write_payload(buffers_[index], number + index, touch);
        remote_.put(index * size_, buffers_[index]);
      } else if constexpr (kAccess == Access::kGet) {
        remote_.get(index * size_, buffers_[index]);
      } else if (remote_.fetch_add(1) != number + index - 1) {
        report_damage(number + index, size_);
      }
    }
    remote_.flush();
    for (size_t index = 0; kAccess == Access::kGet && index < window_; ++index) {
      check_payload(buffers_[index], number + index, touch);
    }
  }

  Link& link_;
  bool is_origin_;
  size_t size_;
  size_t window_;
  Remote<Link> remote_;
  Buffers buffers_;
  uint64_t number_ = 1;
};

template <class Link>
using Puts = Accesses<Link, Access::kPut>;
template <class Link>
using Gets = Accesses<Link, Access::kGet>;
template <class Link>
using FetchAdds = Accesses<Link, Access::kFetchAdd>;

template <template <class> class Pattern>
void compare_access(const Run& run, uint64_t size, const std::string& variant) {
  const Shape shape{size, size <= 4096 ? kRateWindow : kBandwidthWindow};
  Contest(run)
      .both<Pattern>(shape)
      .template bare<Pattern>(shape, "limit")
      .compare({.size = size, .work = static_cast<double>(shape.window), .variant = variant});
}

}  // namespace

void one_sided(const Run& run) {
  for (const uint64_t size : run.sizes({8, 64 << 10})) {
    compare_access<Puts>(run, size, "put");
    compare_access<Gets>(run, size, "get");
  }
  compare_access<FetchAdds>(run, 8, "fetch_add");
}

}  // namespace bench
