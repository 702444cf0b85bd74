// Active messages.
#include <millpond/active.h>

#include "bench/shm/contest.hpp"
#include "bench/shm/workloads.hpp"

namespace bench {
namespace {

enum Handler : unsigned { kConsume, kConsumeAndEcho };

/// Checks the messages that handlers are given. A failure ends the process, for it cannot be
/// thrown through a C library.
struct Inbox {
  uint64_t next = 1;
  uint64_t step = 1;
  Touch touch = Touch::kEnds;
  size_t size = 0;

  void consume(const void* payload, size_t length) noexcept {  // NOLINT(bugprone-exception-escape)
    if (length != size) report_damage(next, size);
    check_payload({static_cast<std::byte*>(const_cast<void*>(payload)), length}, next, touch);
    next += step;
  }
};

template <class Link>
class Handlers;

template <>
class Handlers<Link> {
 public:
  Handlers(Link& link, Inbox& inbox) : link_(link) {
    millpond::check(mpnd_handler_set(link.endpoint(), kConsume, consume, &inbox));
    millpond::check(mpnd_handler_set(link.endpoint(), kConsumeAndEcho, echo, &inbox));
  }

  void start(Handler handler, Bytes message, mpnd_request& request) {
    link_.persist([&] {
      return mpnd_active_send(link_.endpoint(), 1, handler, 0, message.data(), message.size(),
                              nullptr, &request);
    });
  }

 private:
  static void consume(const mpnd_active* message, void* inbox) {
    static_cast<Inbox*>(inbox)->consume(message->payload, message->length);
  }

  static void echo(const mpnd_active* message, void* inbox) {
    millpond::check(mpnd_active_reply(message, kConsume, 0, message->payload, message->length));
    consume(message, inbox);
  }

  Link& link_;
};

template <>
class Handlers<UcxLink> {
 public:
  Handlers(UcxLink& link, Inbox& inbox) : link_(link), inbox_(inbox), reply_(inbox.size) {
    set(kConsume, consume);
    set(kConsumeAndEcho, echo);
  }

  void start(Handler handler, Bytes message, void*& request) {
    request = send(1, handler, message);
  }

 private:
  void set(Handler id, ucp_am_recv_callback_t callback) {
    const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID |
                                                       UCP_AM_HANDLER_PARAM_FIELD_CB |
                                                       UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                         .id = id,
                                         .cb = callback,
                                         .arg = this};
    UcxLink::check(ucp_worker_set_am_recv_handler(link_.worker(), &handler));
  }

  void* send(unsigned peer, Handler handler, Bytes message) {
    static constexpr ucp_request_param_t kEager{.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                                .flags = UCP_AM_SEND_FLAG_EAGER};
    return UcxLink::started(ucp_am_send_nbx(link_.endpoint(peer), handler, nullptr, 0,
                                            message.data(), message.size(), &kEager));
  }

  static ucs_status_t consume(void* self, const void* /*header*/, size_t /*header_length*/,
                              void* payload, size_t length, const ucp_am_recv_param_t* /*about*/) {
    static_cast<Handlers*>(self)->inbox_.consume(payload, length);
    return UCS_OK;
  }

  static ucs_status_t echo(void* self, const void* header, size_t header_length, void* payload,
                           size_t length, const ucp_am_recv_param_t* about) {
    auto& handlers = *static_cast<Handlers*>(self);
    // The reply may outlive the handler, and the payload does not.
    BareLink::copy(handlers.reply_.data(), static_cast<std::byte*>(payload),
                   handlers.reply_.size());
    if (void* request = handlers.send(0, kConsume, handlers.reply_)) ucp_request_free(request);
    return consume(self, header, header_length, payload, length, about);
  }

  UcxLink& link_;
  Inbox& inbox_;
  std::vector<std::byte> reply_;
};

/// A round is a window of active messages from rank 0. The last one's handler replies.
template <class Link>
class Calls {
 public:
  Calls(Link& link, const Rank& rank, const Shape& shape)
      : link_(link),
        rank_(rank),
        inbox_{.next = calls() ? shape.window : 1,
               .step = calls() ? shape.window : 1,
               .size = shape.size},
        handlers_(link, inbox_),
        buffers_(shape.window, shape),
        requests_(shape.window) {}

  void run(uint64_t rounds, Touch touch) {
    inbox_.touch = touch;
    rank_.barrier();  // No handler runs before it knows what to expect.
    const size_t window = requests_.size();
    for (; rounds > 0; --rounds) {
      for (size_t index = 0; calls() && index < window; ++index) {
        write_payload(buffers_[index], done_ + 1 + index, touch);
        handlers_.start(index + 1 < window ? kConsume : kConsumeAndEcho, buffers_[index],
                        requests_[index]);
      }
      if (calls()) link_.wait(requests_);
      for (done_ += window; inbox_.next <= done_;) link_.progress();
    }
  }

 private:
  [[nodiscard]] bool calls() const { return rank_.index() == 0; }

  Link& link_;
  const Rank& rank_;
  Inbox inbox_;
  Handlers<Link> handlers_;
  Buffers buffers_;
  std::vector<typename Link::Request> requests_;
  uint64_t done_ = 0;
};

}  // namespace

void active_messages(const Run& run) {
  for (const uint64_t size : run.sizes({8})) {
    const Shape one{size};
    Contest(run).both<Calls>(one).line_limit(size).compare(
        {.size = size, .work = 2, .variant = "latency"});
    Contest(run)
        .both<Calls>({size, kRateWindow})
        .compare(
            {.size = size, .unit = kMillionsPerSecond, .work = kRateWindow, .variant = "rate"});
  }
}

}  // namespace bench
