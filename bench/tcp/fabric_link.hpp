// libfabric's TCP provider on loopback in the shape of measure::Link, at its fastest: its own tag
// matching, no lock, no descriptor to sleep on, and inject for what fits.
#pragma once

#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstring>
#include <stdexcept>

#include "tools/measure/payload.hpp"
#include "tools/measure/team.hpp"

namespace bench {

/// It lives until its process ends, and frees nothing.
class FabricLink {
 public:
  using Request = char;  ///< 0 once done.

  static const char* provider() { return fi_version() < FI_VERSION(1, 18) ? "net" : "tcp"; }

  explicit FabricLink(const measure::Rank& rank) {
    fi_info* hints = fi_allocinfo();
    hints->caps = FI_TAGGED;
    hints->ep_attr->type = FI_EP_RDM;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->control_progress = hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
    hints->fabric_attr->prov_name = strdup(provider());
    check(fi_getinfo(FI_VERSION(1, 17), "127.0.0.1", nullptr, FI_SOURCE, hints, &info_));
    fi_freeinfo(hints);
    while (info_->next != nullptr && std::strcmp(info_->fabric_attr->prov_name, provider()) != 0) {
      info_ = info_->next;
    }
    fid_fabric* fabric = nullptr;
    fid_domain* domain = nullptr;
    fid_av* addresses = nullptr;
    fi_av_attr table{.type = FI_AV_TABLE};
    fi_cq_attr contexts{.format = FI_CQ_FORMAT_CONTEXT};
    check(fi_fabric(info_->fabric_attr, &fabric, nullptr));
    check(fi_domain(fabric, info_, &domain, nullptr));
    check(fi_av_open(domain, &table, &addresses, nullptr));
    check(fi_cq_open(domain, &contexts, &queue_, nullptr));
    check(fi_endpoint(domain, info_, &endpoint_, nullptr));
    check(fi_ep_bind(endpoint_, &addresses->fid, 0));
    check(fi_ep_bind(endpoint_, &queue_->fid, FI_TRANSMIT | FI_RECV));
    check(fi_enable(endpoint_));
    std::array<char, 64> mine{};
    size_t size = mine.size();
    check(fi_getname(&endpoint_->fid, mine.data(), &size));
    for (const auto& name : rank.gather(mine)) {
      check(fi_av_insert(addresses, name.data(), 1, nullptr, 0, nullptr));
    }
  }

  void send(unsigned peer, uint64_t tag, measure::Bytes message) {
    Request request = 0;
    start_send(peer, tag, message, request);
    wait({&request, 1});
  }

  void receive(unsigned peer, uint64_t tag, measure::Bytes room) {
    Request request = 0;
    start_receive(peer, tag, 0, room, request);
    wait({&request, 1});
  }

  void start_send(unsigned peer, uint64_t tag, measure::Bytes message, Request& request) {
    request = message.size() > info_->tx_attr->inject_size ? 1 : 0;
    persist([&] {
      return request == 0 ? fi_tinject(endpoint_, message.data(), message.size(), peer, tag)
                          : fi_tsend(endpoint_, message.data(), message.size(), nullptr, peer, tag,
                                     &request);
    });
  }

  void start_receive(unsigned /*peer*/, uint64_t tag, uint64_t ignore, measure::Bytes room,
                     Request& request) {
    request = 1;
    persist([&] {
      return fi_trecv(endpoint_, room.data(), room.size(), nullptr, FI_ADDR_UNSPEC, tag, ignore,
                      &request);
    });
  }

  void wait(std::span<Request> requests) {
    for (const Request& request : requests) {
      while (request != 0) progress();
    }
  }

  bool progress() {
    std::array<fi_cq_entry, 64> done;
    const ssize_t count = fi_cq_read(queue_, done.data(), done.size());
    if (count == -FI_EAGAIN) return false;
    check(count);
    for (const auto& each : std::span(done).first(count))
      *static_cast<Request*>(each.op_context) = 0;
    return true;
  }

 private:
  static void check(ssize_t result) {
    if (result >= 0) return;
    throw std::runtime_error(std::string("libfabric: ") + fi_strerror(static_cast<int>(-result)));
  }

  void persist(const auto& call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) progress();
    check(result);
  }

  fi_info* info_ = nullptr;
  fid_cq* queue_ = nullptr;
  fid_ep* endpoint_ = nullptr;
};

}  // namespace bench
