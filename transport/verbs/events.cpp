// What the kernel tells through descriptors: wake-ups, rdma_cm's steps and the device's faults.
#include <fcntl.h>

#include "transport/verbs/nic.hpp"

namespace mpnd::verbs {

void Nic::watch_events() {
  for (const int source : {wake_ups_->fd, port_.events->fd, port_.context->async_fd}) {
    if (fcntl(source, F_SETFL, O_NONBLOCK) != 0) raise_errno("watching the RDMA device");
    epoll_.watch(source, {.fd = source});
  }
  // Calls beyond the backlog are dropped, and a whole job may call one rank at once.
  check(rdma_listen(port_.listener.get(), INT_MAX), "rdma_listen");
}

Rest Nic::arm() noexcept {
  armed_ = armed_ || ibv_req_notify_cq(completion_queue(), 0) == 0;
  // What came before the request wakes nobody.
  if (gather() || !news_.empty()) return Rest::kNone;
  return armed_ ? Rest::kSleep : Rest::kNap;
}

void Nic::service(net::Completions& /*completions*/) noexcept {
  std::array<epoll_event, 3> room;
  for (const epoll_event& event : epoll_.ready(room)) {
    if (event.data.fd == port_.events->fd) {
      hear_connections();
    } else if (event.data.fd == port_.context->async_fd) {
      hear_device();
    } else {
      ibv_cq* queue = nullptr;
      void* context = nullptr;
      if (ibv_get_cq_event(wake_ups_.get(), &queue, &context) == 0) ibv_ack_cq_events(queue, 1);
      armed_ = false;
    }
  }
}

void Nic::hear_connections() noexcept {
  for (rdma_cm_event* event = nullptr; rdma_get_cm_event(port_.events.get(), &event) == 0;) {
    const rdma_conn_param& offered = event->param.conn;
    RcChannel::Step step{event->event, event->status, offered};
    if (offered.private_data != nullptr && offered.private_data_len >= sizeof step.introduction) {
      std::memcpy(&step.introduction, offered.private_data, sizeof step.introduction);
    }
    rdma_cm_id* id = event->id;
    rdma_ack_cm_event(event);  // Until then, destroying the id would block.
    if (step.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
      // Only a peer that has shown the job key knows a token. Destroying the id refuses the call.
      ConnectionId call(id);
      const auto found = by_token_.find(step.introduction.token);
      if (found == by_token_.end() || !found->second->answer(call)) continue;
    }
    if (id->context != nullptr) static_cast<RcChannel*>(id->context)->advance(step);
  }
}

void Nic::hear_device() noexcept {
  for (ibv_async_event event; ibv_get_async_event(port_.context.get(), &event) == 0;) {
    const auto channel = [&] { return static_cast<RcChannel*>(event.element.qp->qp_context); };
    const char* name = ibv_event_type_str(event.event_type);
    switch (event.event_type) {
      case IBV_EVENT_QP_LAST_WQE_REACHED:
        channel()->on_last_receive();
        break;
      case IBV_EVENT_QP_FATAL:
      case IBV_EVENT_QP_REQ_ERR:
      case IBV_EVENT_QP_ACCESS_ERR:
        channel()->fail("our queue pair to it failed", name);
        break;
      case IBV_EVENT_PORT_ERR:
        if (event.element.port_num == port_.number) fail_all("the link is down");
        break;
      case IBV_EVENT_DEVICE_FATAL:
      case IBV_EVENT_CQ_ERR:
      case IBV_EVENT_SRQ_ERR:
        fail_all(name);
        break;
      default:
        break;
    }
    ibv_ack_async_event(&event);
  }
}

void Nic::fail_all(const char* what) noexcept {
  for (const auto& [token, channel] : by_token_) channel->fail(port_.context->device->name, what);
}

}  // namespace mpnd::verbs
