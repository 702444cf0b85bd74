#include "check.h"

#include <stdio.h>
#include <stdlib.h>

MPI_Comm world;
int rank, ranks, left, right, partner;
bool leads;

const int lengths[LENGTH_COUNT] = {0,    1,    8,    33,    64,    257,    1000,
                                   4096, 4097, 9001, 16384, 65537, 300001, LONGEST};

void fail(const char* file, int line, const char* condition) {
  fprintf(stderr, "FAILED on rank %d: %s:%d: %s\n", rank, file, line, condition);
  MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  abort();
}

static unsigned char byte_at(size_t index, int seed) {
  return (unsigned char)(((unsigned)index + 7919U * (unsigned)seed + 1) * 2654435761U >> 24);
}

void* zeroed(size_t length) {
  void* bytes = calloc(length + 1, 1);
  EXPECT(bytes != NULL);
  return bytes;
}

void* filled(size_t length, int seed) {
  unsigned char* bytes = zeroed(length);
  for (size_t index = 0; index < length; ++index) bytes[index] = byte_at(index, seed);
  return bytes;
}

bool holds(const void* bytes, size_t length, int seed) {
  for (size_t index = 0; index < length; ++index) {
    if (((const unsigned char*)bytes)[index] != byte_at(index, seed)) return false;
  }
  return true;
}

bool all_zero(const void* bytes, size_t length) {
  for (size_t index = 0; index < length; ++index) {
    if (((const unsigned char*)bytes)[index] != 0) return false;
  }
  return true;
}

int count_of(const MPI_Status* status, MPI_Datatype type) {
  int count = 0;
  MPI_Get_count(status, type, &count);
  return count;
}

int class_of(int error) {
  int error_class = 0;
  MPI_Error_class(error, &error_class);
  return error_class;
}

void attach_buffer(int length) { MPI_Buffer_attach(zeroed(length), length); }

void detach_buffer(void) {
  void* buffer = NULL;
  int length = 0;
  MPI_Buffer_detach(&buffer, &length);
  free(buffer);
}

void meet_partner(void) {
  enum { TAG = 32000 };
  MPI_Sendrecv(NULL, 0, MPI_BYTE, partner, TAG, NULL, 0, MPI_BYTE, partner, TAG, world,
               MPI_STATUS_IGNORE);
}
