/* What the cases share. They use standard MPI only, so that any MPI can build and run them. */
#ifndef TESTS_MPI_CHECK_H
#define TESTS_MPI_CHECK_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct test_case {
  const char* name;
  void (*run)(void);
} test_case;

/* Each list ends with a null name. */
extern const test_case send_cases[], match_cases[], request_cases[], datatype_cases[],
    communicator_cases[], collective_cases[], one_sided_cases[], thread_cases[];

#define CASE(group, function) {#group "." #function, function}

/* A communicator of all ranks that is fresh for each case, and whose errors are fatal. */
extern MPI_Comm world;
extern int rank, ranks;

/* This rank's neighbours in a ring. */
extern int left, right;

/* The ranks are also paired off, 0 with 1 and so on. One of each pair leads. */
extern int partner;
extern bool leads;

/* Lengths on both sides of the usual switches between protocols. The last is the longest. */
enum { LENGTH_COUNT = 14, LONGEST = (1 << 20) + 3 };
extern const int lengths[LENGTH_COUNT];

#define EXPECT(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
_Noreturn void fail(const char* file, int line, const char* condition);

/* Memory that the caller frees. `filled` gives bytes that depend on their place and on `seed`. */
void* zeroed(size_t length);
void* filled(size_t length, int seed);
bool holds(const void* bytes, size_t length, int seed);
bool all_zero(const void* bytes, size_t length);

int count_of(const MPI_Status* status, MPI_Datatype type);
int class_of(int error);

/* For buffered sends. */
void attach_buffer(int length);
void detach_buffer(void);

/* Returns once the partner has called it too. */
void meet_partner(void);

#endif
