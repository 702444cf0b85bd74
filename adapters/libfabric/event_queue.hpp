// Event queues. Our control calls all finish at once, so these carry only what the program writes.
#pragma once

#include <deque>

#include "adapters/libfabric/domain.hpp"
#include "adapters/libfabric/waitable.hpp"

namespace mpnd::provider {

class EventQueue final : public Object<fid_eq>, public Waitable {
 public:
  EventQueue(Fabric& fabric, const fi_eq_attr& attributes, void* context);

  ssize_t read(uint32_t* kind, void* buffer, size_t size, int timeout, uint64_t flags);
  ssize_t write(uint32_t kind, const void* buffer, size_t size);

 private:
  struct Event {
    uint32_t kind;
    std::vector<char> bytes;
  };

  bool has_news() override;

  const Use<Fabric> fabric_;
  std::deque<Event> events_;
};

}  // namespace mpnd::provider
