#include <fmt/core.h>

#include "tools/inspect/inspector.hpp"

namespace mpnd {
namespace {

using Json = Inspector::Json;

/// How many of a queue are listed.
constexpr size_t kListed = 8;

/// As text, since many readers of JSON round 64-bit numbers.
std::string hex(uint64_t bits) { return fmt::format("{:#x}", bits); }

Json describe_receive(const Request& receive) {
  const Pattern& pattern = receive.pattern;
  return {{"peer", pattern.peer == MPND_ANY_PEER ? Json() : Json(pattern.peer)},
          {"tag", hex(pattern.tag & ~pattern.ignore)},
          {"ignore", hex(pattern.ignore)},
          {"capacity", receive.event.capacity}};
}

Json describe_message(const Message& message) {
  return {{"peer", message.peer}, {"tag", hex(message.tag)}, {"length", message.arrival.length}};
}

Json describe_send(const Request& send) {
  return {{"peer", send.event.peer}, {"tag", hex(send.event.tag)}, {"length", send.event.capacity}};
}

/// Whether a list's link leads to an object of a pool, and not to the list's own ends.
bool is_in(const Storage& storage, const Hook* link) {
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(link) - reinterpret_cast<uintptr_t>(storage.addresses().base());
  return offset < storage.extent() * storage.layout().stride;
}

/// Fills `listed` up from a list of a pool's objects that starts at `link`, which may be null.
template <class Item>
void follow(const Process& process, const Storage& storage, const Hook* link,
            Json (*describe)(const Item&), Json& listed) {
  while (listed.size() < kListed && is_in(storage, link)) {
    const Image item = process.read(static_cast<const Item*>(link));
    listed.push_back(describe(*item));
    link = item->next;
  }
}

}  // namespace

template <class T, class Visit>
void Inspector::for_each_held(const OwnedPool<T>& pool, Visit visit) const {
  const auto* objects = reinterpret_cast<const T*>(pool.storage_.addresses().base());
  for_each_block(pool.storage_, [&](size_t first, const auto& words) {
    const auto images = process_.read(objects + first, words.size());
    for (size_t at = 0; at < words.size(); ++at) {
      if (Generations::is_held(*words[at])) visit(objects + first + at, *images[at]);
    }
  });
}

Json Inspector::endpoints() const {
  Json endpoints = Json::array();
  for (const EndpointTable* table : process_.roots<EndpointTable>(kEndpointsBeacon)) {
    for (const Endpoint* endpoint : objects_in(table)) {
      endpoints.push_back(describe(*process_.read(endpoint)));
    }
  }
  return endpoints;
}

Json Inspector::describe(const Endpoint& endpoint) const {
  constexpr std::array kPressures{"none", "headers only", "full"};
  Json json{{"peers", Json::array()}, {"transports", Json::object()}};
  Statistics statistics = endpoint.statistics;
  for (const auto& address : process_.read(endpoint.used.data(), endpoint.used.size())) {
    const Image peer = process_.read<Peer>(*address);
    if (size_t(peer->pressure) >= kPressures.size()) throw Changed();
    const Traffic& traffic = peer->traffic;
    statistics.add(traffic);
    const std::string transport = process_.text(traffic.transport);
    Json row{{"peer", peer->id}, {"transport", transport}};
    for (const auto& [key, value] : {std::pair("messages_sent", traffic.messages_sent),
                                     std::pair("bytes_sent", traffic.bytes_sent),
                                     std::pair("messages_received", traffic.messages_received),
                                     std::pair("bytes_received", traffic.bytes_received)}) {
      row[key] = value;
      Json& sum = json["transports"][transport][key];
      sum = value + (sum.is_null() ? 0 : sum.get<uint64_t>());
    }
    row["unexpected"] = peer->unexpected;
    row["pressure"] = kPressures[size_t(peer->pressure)];
    row["lost"] = peer->lost() ? Json(process_.text(peer->reason.data())) : Json();
    json["peers"].push_back(std::move(row));
  }
  for (const Statistic& row : kStatistics) json["statistics"][row.name] = statistics.*row.field;
  add_requests(endpoint, json);
  add_messages(endpoint, json);
  return json;
}

void Inspector::add_requests(const Endpoint& endpoint, Json& json) const {
  using State = Request::State;
  const Storage& storage = endpoint.requests.storage_;
  std::map<State, size_t> counts;
  std::map<uint64_t, const Request*> indexed;  // The oldest, by sequence. All others are younger.
  const Request* first_fresh = nullptr;
  Json sends = Json::array();
  for_each_held(endpoint.requests, [&](const Request* address, const Request& request) {
    ++counts[request.state];
    if (request.state == State::kPosted && request.indexed) {
      indexed[request.sequence] = address;
      if (indexed.size() > kListed) indexed.erase(std::prev(indexed.end()));
    } else if (request.state == State::kPosted && !is_in(storage, request.previous)) {
      first_fresh = address;
    } else if ((request.state == State::kQueued || request.state == State::kAwaiting) &&
               request.event.operation == MPND_OP_SEND && sends.size() < kListed) {
      sends.push_back(describe_send(request));
    }
  });
  json["queues"] = {
      {"posted", counts[State::kPosted]},
      {"backlog", counts[State::kQueued]},
      {"awaiting", counts[State::kAwaiting]},
      {"moving", counts[State::kLeaving] + counts[State::kStreaming] + counts[State::kReceiving] +
                     counts[State::kChecking] + counts[State::kMoving]},
      {"uncollected", counts[State::kDone]}};
  Json receives = Json::array();
  for (const auto& [sequence, address] : indexed) {
    receives.push_back(describe_receive(*process_.read(address)));
  }
  follow(process_, storage, first_fresh, describe_receive, receives);
  json["oldest_receives"] = std::move(receives);
  json["waiting_sends"] = std::move(sends);
}

void Inspector::add_messages(const Endpoint& endpoint, Json& json) const {
  const Storage& storage = endpoint.messages.storage_;
  size_t count = 0;
  const Message* first = nullptr;
  for_each_held(endpoint.messages, [&](const Message* address, const Message& message) {
    if (message.claimed) return;
    ++count;
    if (!is_in(storage, message.previous)) first = address;
  });
  json["queues"]["unexpected"] = count;
  follow(process_, storage, first, describe_message, json["oldest_messages"] = Json::array());
}

}  // namespace mpnd
