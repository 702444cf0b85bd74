/* Checks an MPI, on any even number of ranks:
 *
 *   mpirun -n 4 test_mpi [--threads] [PREFIX...] [^PREFIX...]
 *
 * Prefixes choose cases by name, and ^PREFIX skips them. --threads asks for MPI_THREAD_MULTIPLE,
 * which the cases "threads.*" need. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static const test_case* const groups[] = {send_cases,      match_cases,        request_cases,
                                          datatype_cases,  communicator_cases, collective_cases,
                                          one_sided_cases, thread_cases};

static bool starts_with(const char* name, const char* prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

static bool is_chosen(const char* name, char** words) {
  bool any_prefix = false;
  for (; *words; ++words) {
    if (**words == '^') continue;
    if (starts_with(name, *words)) return true;
    any_prefix = true;
  }
  return !any_prefix;
}

static bool is_skipped(const char* name, char** words, int thread_level) {
  for (; *words; ++words) {
    if (**words == '^' && starts_with(name, *words + 1)) return true;
  }
  return starts_with(name, "threads.") && thread_level != MPI_THREAD_MULTIPLE;
}

static void run(const test_case* each) {
  const double start = MPI_Wtime();
  MPI_Comm_dup(MPI_COMM_WORLD, &world);
  each->run();
  MPI_Barrier(world);
  MPI_Comm_free(&world);
  if (rank == 0) printf("ok (%.0f ms)\n", 1e3 * (MPI_Wtime() - start));
}

int main(int argc, char** argv) {
  const bool threads = argc > 1 && strcmp(argv[1], "--threads") == 0;
  int thread_level = 0;
  MPI_Init_thread(NULL, NULL, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &thread_level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  EXPECT(ranks % 2 == 0);
  EXPECT(!threads || thread_level == MPI_THREAD_MULTIPLE);
  left = (rank + ranks - 1) % ranks;
  right = (rank + 1) % ranks;
  partner = rank ^ 1;
  leads = rank < partner;
  setvbuf(stdout, NULL, _IONBF, 0); /* A case that hangs has shown its name. */

  char** words = argv + 1 + threads;
  int passed = 0;
  for (size_t group = 0; group < sizeof groups / sizeof groups[0]; ++group) {
    for (const test_case* each = groups[group]; each->name; ++each) {
      if (!is_chosen(each->name, words)) continue;
      const bool skipped = is_skipped(each->name, words, thread_level);
      if (rank == 0) printf("%s: %s", each->name, skipped ? "skipped\n" : "");
      if (skipped) continue;
      run(each);
      ++passed;
    }
  }
  EXPECT(passed > 0);
  if (rank == 0) printf("%d cases passed on %d ranks\n", passed, ranks);
  return MPI_Finalize();
}
