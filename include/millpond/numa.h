/* The machine's NUMA nodes, as the pools see them. */
#ifndef MILLPOND_NUMA_H
#define MILLPOND_NUMA_H

#include <millpond/status.h>

typedef struct mpnd_numa_node {
  unsigned number;      /* The kernel's number for it. */
  int allowed;          /* Whether this process may take memory from it. */
  uint64_t memory;      /* In bytes. Some nodes have none. */
  const unsigned* cpus; /* Its CPUs, allowed or not. Some nodes have none. */
  size_t cpu_count;
} mpnd_numa_node;

/* Lists every node, by number. The list lasts as long as the process. */
MPND_API mpnd_status mpnd_numa_nodes(const mpnd_numa_node** nodes, size_t* count);

/* Counts the CPUs on which the calling thread may run, and stores the first `capacity` of them. */
MPND_API mpnd_status mpnd_numa_allowed_cpus(unsigned* cpus, size_t capacity, size_t* count);

/* The node that serves the calling thread: the nearest that is allowed and has memory. */
MPND_API mpnd_status mpnd_numa_current_node(unsigned* number);

/* Tries to place a page. MPND_ERR_UNAVAILABLE says why that cannot be done, as in a container that
 * denies mbind. Pools still work there: a page comes from the node that first touches it. */
MPND_API mpnd_status mpnd_numa_check_placement(void);

#endif
