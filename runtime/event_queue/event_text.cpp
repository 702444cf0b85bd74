// Events in words.
#include <fmt/core.h>
#include <millpond/event_queue.h>

#include <algorithm>
#include <array>

namespace {

const char* operation_name(size_t operation) {
  constexpr std::array kNames{"user", "send", "receive", "multi-receive", "active message",
                              "put",  "get",  "atomic",  "flush"};
  static_assert(kNames.size() == MPND_OP_FLUSH + 1);
  return operation < kNames.size() ? kNames[operation] : "unknown operation";
}

}  // namespace

const char* mpnd_operation_name(mpnd_operation operation) { return operation_name(operation); }

size_t mpnd_event_format(const mpnd_event* event, char* text, size_t size) {
  std::array<char, 256> line{};  // The longest line has under 200 characters.
  char* end = line.data();
  if (event == nullptr) {
    end = fmt::format_to(end, "no event");
  } else {
    // An mpnd_status cannot hold every value that a program may have put in the field.
    const bool known = event->status >= MPND_ERR_TIMEOUT && event->status <= MPND_PENDING;
    end = fmt::format_to(
        end, "{}: {}, peer {}, tag {:#x}, {} bytes at {}, context {}",
        operation_name(event->operation),
        known ? mpnd_status_name(static_cast<mpnd_status>(event->status)) : "unknown status",
        event->peer, event->tag, event->length, event->buffer, event->context);
    if ((event->flags & MPND_EVENT_DATA) != 0)
      end = fmt::format_to(end, ", data {:#x}", event->data);
  }
  const size_t length = end - line.data();
  if (text != nullptr && size != 0)
    *std::copy_n(line.data(), std::min(length, size - 1), text) = '\0';
  return length;
}
