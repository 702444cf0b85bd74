#include "tests/fuzz/program.hpp"

namespace mpnd::fuzz {
namespace {

void on_active(const mpnd_active* message, void*) {
  touch({static_cast<const std::byte*>(message->payload), message->length});
  mpnd_active_reply(message, 0, 0, message->payload, std::min<size_t>(message->length, 64));
}

}  // namespace

Program::Program() {
  require(mpnd_endpoint_open(nullptr, &endpoint_) == MPND_OK);
  require(mpnd_handler_set(endpoint_, 0, on_active, nullptr) == MPND_OK);
}

Program::~Program() {
  mpnd_endpoint_close(endpoint_);
  require(operations_.empty());
}

void Program::on_completion(const mpnd_event* event) {
  const auto* operation = static_cast<Operation*>(event->context);
  Program& program = *operation->program;
  if (event->status == MPND_OK && event->operation == MPND_OP_RECEIVE) {
    touch({static_cast<const std::byte*>(event->buffer), event->length});
    if (operation->takes) program.taken_.push_back(event->buffer);
  }
  const bool is_part = event->operation == MPND_OP_RECEIVE && operation->multi;
  if (is_part) return;
  require(program.operations_.remove_if([&](auto& each) { return &each == operation; }) == 1);
}

void Program::expose(uint64_t key) {
  wrapped_.resize(kRegionSize);
  mpnd_region region = nullptr;
  if ((key == kKeys[0] ? mpnd_region_wrap(wrapped_.data(), kRegionSize, &region)
                       : mpnd_region_alloc(kRegionSize, &region)) != MPND_OK) {
    return;
  }
  const mpnd_expose_attr attr{sizeof attr, MPND_CHOSEN_KEY, key};
  if (mpnd_expose(endpoint_, region, &attr, &key) != MPND_OK) mpnd_withdraw(endpoint_, attr.key);
  require(mpnd_region_release(region) == MPND_OK);
}

mpnd_request Program::act(Input& input) {
  const size_t choice = input.below(16);
  if (choice == 0) {
    expose(input.one_of(kKeys));
  } else if (choice == 1) {
    mpnd_cancel(endpoint_, latest_);
  } else if (choice == 2 && !taken_.empty()) {
    require(mpnd_release(endpoint_, taken_.back()) == MPND_OK);
    taken_.pop_back();
  } else if (choice > 2) {
    const auto operation = operations_.insert(operations_.end(), {this});
    mpnd_request request = MPND_NO_REQUEST;
    if (start(*operation, input, &request) < 0) operations_.erase(operation);
    latest_ = request;
    return request;
  }
  return MPND_NO_REQUEST;
}

mpnd_status Program::start(Operation& operation, Input& input, mpnd_request* request) {
  constexpr std::array<uint64_t, 4> kFlags{0, MPND_SYNCHRONOUS, MPND_DELIVERED, MPND_MORE};
  const size_t kind = input.below(12);
  const size_t length = input.one_of(kLengths);
  const uint64_t key = input.one_of(kKeys);
  const mpnd_options options{.size = sizeof options,
                             .flags = input.one_of(kFlags),
                             .context = &operation,
                             .callback = on_completion};
  void* memory = nullptr;
  if (kind == 0 || input.below(2) == 0) {
    if (const mpnd_status status = mpnd_buffer_get(length, &memory)) return status;
    if (kind != 0) operation.pooled.reset(memory);
  } else {
    operation.heap.resize(length);
    memory = operation.heap.data();
  }
  const std::array<iovec, 2> halves{
      {{memory, length / 2}, {static_cast<char*>(memory) + length / 2, length - length / 2}}};
  const mpnd_update add{MPND_ADD, MPND_UINT64, std::min<size_t>(length / 8, 4), memory, {}, memory};

  switch (kind) {
    case 0: {
      const mpnd_status status = mpnd_give(endpoint_, 0, key, memory, length, &options, request);
      if (status < 0) require(mpnd_buffer_put(memory) == MPND_OK);
      return status;
    }
    case 1:
      return mpnd_isend(endpoint_, 0, key, memory, length, &options, request);
    case 2:
      return mpnd_isendv(endpoint_, 0, key, halves.data(), 2, &options, request);
    case 3:
      return mpnd_irecv(endpoint_, 0, key, 0, memory, length, &options, request);
    case 4:
      return mpnd_irecvv(endpoint_, MPND_ANY_PEER, 0, MPND_ANY_TAG, halves.data(), 2, &options,
                         request);
    case 5:
      operation.multi = true;
      return mpnd_irecv_multi(endpoint_, 0, key, 0, memory, length, 8, &options, request);
    case 6:
      operation.takes = true;
      return mpnd_take(endpoint_, 0, 0, MPND_ANY_TAG, &options, request);
    case 7:
      return mpnd_active_send(endpoint_, 0, key - 1, 0, memory, length, &options, request);
    case 8:
      return mpnd_put(endpoint_, 0, key, 0, memory, length, &options, request);
    case 9:
      return mpnd_get(endpoint_, 0, key, 0, memory, length, &options, request);
    case 10:
      return mpnd_atomic(endpoint_, 0, key, 0, &add, &options, request);
    default:
      return mpnd_flush(endpoint_, 0, &options, request);
  }
}

size_t held_objects() {
  mpnd_pool_stats stats{.size = sizeof stats};
  require(mpnd_purpose_get_stats(nullptr, &stats) == MPND_OK);
  return stats.held_objects;
}

}  // namespace mpnd::fuzz
