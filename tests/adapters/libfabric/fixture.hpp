// Two endpoints of one domain, opened through libfabric as a host would.
#pragma once

#include <gtest/gtest.h>
#include <millpond/endpoint.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_tagged.h>

#include <chrono>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace mpnd::test {

struct Closer {
  void operator()(fi_info* info) const { fi_freeinfo(info); }
  void operator()(auto* object) const { EXPECT_EQ(fi_close(&object->fid), 0); }
};

template <class Fid>
using Owned = std::unique_ptr<Fid, Closer>;

inline void ok(ssize_t result) {
  if (result < 0) throw std::runtime_error(fi_strerror(static_cast<int>(-result)));
}

/// What `open(&object)` opens.
template <class Fid>
Owned<Fid> opened(auto open) {
  Fid* object = nullptr;
  ok(open(&object));
  return Owned<Fid>(object);
}

inline Owned<fi_info> hints_for(uint64_t caps = 0) {
  setenv("FI_PROVIDER_PATH", PROVIDER_FOLDER, 1);
  setenv("FI_PROVIDER", "millpond", 1);
  setenv("MPND_TRANSPORTS", "shm", 0);
  Owned<fi_info> hints(fi_allocinfo());
  hints->caps = caps;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  return hints;
}

inline int get_info(const fi_info& hints, fi_info** info) {
  return fi_getinfo(FI_VERSION(1, 17), nullptr, nullptr, 0, &hints, info);
}

inline void* context_of(uintptr_t number) { return reinterpret_cast<void*>(number); }

struct Station {
  Owned<fid_cq> queue;
  Owned<fid_cntr> local;   ///< Counts all that the endpoint starts...
  Owned<fid_cntr> remote;  ///< ...and what peers do to its memory.
  Owned<fid_ep> endpoint;
  fi_addr_t address = FI_ADDR_NOTAVAIL;

  operator fid_ep*() const { return endpoint.get(); }
};

struct Shape {
  fi_threading threading = FI_THREAD_DOMAIN;
  fi_progress progress = FI_PROGRESS_MANUAL;
  fi_cq_format format = FI_CQ_FORMAT_TAGGED;
  uint64_t queue_flags = 0;
  uint64_t remote_events = FI_REMOTE_READ | FI_REMOTE_WRITE;
};

struct Pair {
  explicit Pair(const Shape& shape = {}) {
    const Owned<fi_info> hints = hints_for();
    hints->domain_attr->threading = shape.threading;
    hints->domain_attr->data_progress = shape.progress;
    info = opened<fi_info>([&](auto out) { return get_info(*hints, out); });
    fabric = opened<fid_fabric>([&](auto out) { return fi_fabric(info->fabric_attr, out, {}); });
    domain =
        opened<fid_domain>([&](auto out) { return fi_domain(&*fabric, &*info, out, nullptr); });
    fi_av_attr table{};
    addresses = opened<fid_av>([&](auto out) { return fi_av_open(&*domain, &table, out, {}); });
    open(a, shape);
    open(b, shape);
  }

  Owned<fid_cntr> counter() const {
    fi_cntr_attr attributes{.wait_obj = FI_WAIT_UNSPEC};
    return opened<fid_cntr>([&](auto out) { return fi_cntr_open(&*domain, &attributes, out, {}); });
  }

  void open(Station& station, const Shape& shape) const {
    fi_cq_attr attributes{.size = 4, .format = shape.format, .wait_obj = FI_WAIT_FD};
    station.queue =
        opened<fid_cq>([&](auto out) { return fi_cq_open(&*domain, &attributes, out, nullptr); });
    station.local = counter();
    station.remote = counter();
    station.endpoint =
        opened<fid_ep>([&](auto out) { return fi_endpoint(&*domain, &*info, out, nullptr); });
    ok(fi_ep_bind(station, &addresses->fid, 0));
    ok(fi_ep_bind(station, &station.queue->fid, FI_TRANSMIT | FI_RECV | shape.queue_flags));
    ok(fi_ep_bind(station, &station.local->fid, FI_SEND | FI_RECV | FI_READ | FI_WRITE));
    ok(fi_ep_bind(station, &station.remote->fid, shape.remote_events));
    ok(fi_enable(station));
    mpnd_address name;
    size_t size = sizeof name;
    ok(fi_getname(&station.endpoint->fid, &name, &size));
    EXPECT_EQ(fi_av_insert(&*addresses, &name, 1, &station.address, 0, nullptr), 1);
  }

  Owned<fid_mr> expose(const void* memory, size_t length, uint64_t key,
                       uint64_t access = FI_REMOTE_READ | FI_REMOTE_WRITE) const {
    return opened<fid_mr>(
        [&](auto out) { return fi_mr_reg(&*domain, memory, length, access, 0, key, 0, out, {}); });
  }

  /// Makes progress on both endpoints until `done()`.
  void until(auto done) const {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(20);
    while (!done()) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("it hung");
      fi_cntr_read(&*a.local);
      fi_cntr_read(&*b.local);
    }
  }

  /// The station's next completion, which has `err` set if it is a failure.
  fi_cq_err_entry next(const Station& station) const {
    fi_cq_err_entry entry{};
    ssize_t result = 0;
    until([&] { return (result = fi_cq_read(&*station.queue, &entry, 1)) != -FI_EAGAIN; });
    ok(result == -FI_EAVAIL ? fi_cq_readerr(&*station.queue, &entry, 0) : result);
    EXPECT_EQ(entry.err != 0, result == -FI_EAVAIL);
    return entry;
  }

  static bool is_quiet(const Station& station) {
    fi_cq_tagged_entry entry;
    return fi_cq_read(&*station.queue, &entry, 1) == -FI_EAGAIN;
  }

  /// Sends `text` from `a` to `b`.
  void say(const std::string& text, uint64_t tag, uint64_t data = 0) const {
    until([&] { return fi_tinjectdata(a, text.data(), text.size(), data, b.address, tag) == 0; });
  }

  Owned<fi_info> info;
  Owned<fid_fabric> fabric;
  Owned<fid_domain> domain;
  Owned<fid_av> addresses;
  Station a;
  Station b;
};

}  // namespace mpnd::test
