// Keeps a queue stocked: when receives run low, the spent buffers go back as one batch.
#include <millpond/receive_queue.h>
#include <stdio.h>

enum { kDepth = 8 };
static char buffers[kDepth][256];
static mpnd_segment segments[kDepth];
static mpnd_receive_entry spent[kDepth];
static size_t spent_count;

static void keep(mpnd_segment* segment) {
  spent[spent_count++] = (mpnd_receive_entry){segment, segment, 1};
}

static void refill(void* context, mpnd_receive_queue queue) {
  (void)context;
  if (mpnd_receive_queue_post(queue, spent, spent_count, NULL) < 0) return;
  printf("posted %zu receives\n", spent_count);
  spent_count = 0;
}

static int failed(void) {
  fprintf(stderr, "%s\n", mpnd_last_error());
  return 1;
}

int main(void) {
  const mpnd_receive_queue_attributes attributes = {
      .size = sizeof attributes, .low_water = 3, .running_low = refill};
  mpnd_receive_queue queue;
  if (mpnd_receive_queue_create(kDepth, &attributes, &queue) < 0) return failed();
  for (int index = 0; index < kDepth; ++index) {
    segments[index] = (mpnd_segment){buffers[index], sizeof buffers[index]};
    keep(&segments[index]);
  }
  refill(NULL, queue);

  for (int message = 0; message < 20; ++message) {
    mpnd_receive_entry entry;
    if (mpnd_receive_queue_take(queue, &entry) < 0) return failed();
    snprintf(entry.segments[0].start, entry.segments[0].length, "message %d", message);
    keep(entry.context);
    if (mpnd_receive_queue_complete(queue, entry.slot, NULL) < 0) return failed();
  }
  return mpnd_receive_queue_destroy(queue) < 0 ? failed() : 0;
}
