// Streams data to a GPU through four pinned buffers. Each has an event of its own, which says when
// its last copy has ended, so a buffer goes back to the pool as soon as its copy is queued.
#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <millpond/cuda.hpp>
#include <vector>

constexpr size_t kPiece = 1 << 20;

struct Staging {
  char bytes[kPiece];
  cudaEvent_t copied;
};

static int create_event(void* /*context*/, void* object) {
  return cudaEventCreateWithFlags(&static_cast<Staging*>(object)->copied, cudaEventDisableTiming);
}

static void destroy_event(void* /*context*/, void* object) {
  cudaEventSynchronize(static_cast<Staging*>(object)->copied);
  cudaEventDestroy(static_cast<Staging*>(object)->copied);
}

static void check(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(cudaGetErrorString(error));
}

/// Fills every staging buffer in turn, so that the CPU fills one while the GPU copies another.
static void upload(millpond::cuda::PinnedPool& host, char* target, char value) {
  std::vector<Staging*> queued;
  while (auto* buffer = static_cast<Staging*>(host.get())) {
    check(cudaEventSynchronize(buffer->copied));
    std::memset(buffer->bytes, value, kPiece);
    check(cudaMemcpyAsync(target + queued.size() * kPiece, buffer->bytes, kPiece,
                          cudaMemcpyHostToDevice));
    check(cudaEventRecord(buffer->copied));
    queued.push_back(buffer);
  }
  for (Staging* buffer : queued) host.put(buffer);
}

int main() try {
  millpond::cuda::PinnedPool host(
      sizeof(Staging), {.max_objects = 4, .construct = create_event, .destruct = destroy_event});
  millpond::cuda::DevicePool device(4 * kPiece);

  auto* target = static_cast<char*>(device.get());
  for (char value = 1; value <= 10; ++value) upload(host, target, value);
  char last = 0;
  check(cudaMemcpy(&last, target + 4 * kPiece - 1, 1, cudaMemcpyDeviceToHost));
  device.put(target);
  std::printf("the last byte on the GPU is %d\n", last);
  return last == 10 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
