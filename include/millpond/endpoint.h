/* Endpoints, their addresses and their peers. */
#ifndef MILLPOND_ENDPOINT_H
#define MILLPOND_ENDPOINT_H

#include <millpond/status.h>

/* Where messages are sent and received. One thread at a time may use it, unless it is shared. */
typedef struct mpnd_endpoint_opaque* mpnd_endpoint;

/* Another endpoint, or this one. Peers are numbered from 0 in the order in which an endpoint meets
 * them: in mpnd_peer_add, or, if they call first, while it makes progress. */
typedef uint32_t mpnd_peer;
#define MPND_ANY_PEER UINT32_MAX

/* All that is needed to reach an endpoint. Copy it as bytes, and only to those you trust. */
typedef struct mpnd_address {
  unsigned char bytes[64];
} mpnd_address;

/* Time-outs are in nanoseconds. 0 polls once. */
#define MPND_FOREVER UINT64_MAX

enum {
  MPND_ENDPOINT_SHARED = 1,          /* Any number of threads may use the endpoint at once. */
  MPND_ENDPOINT_PROGRESS_THREAD = 2, /* As if MPND_PROGRESS_THREAD were on. */
  MPND_ENDPOINT_SILENT_CLOSE = 4,    /* Queues and counters hear nothing once closing has begun. */
  MPND_ENDPOINT_LOCAL = 8            /* All peers are on this host, so it opens no network. */
};

typedef struct mpnd_endpoint_attr {
  size_t size; /* sizeof(mpnd_endpoint_attr) */
  uint64_t flags;
  const char* job_key; /* Replaces MPND_JOB_KEY. */
} mpnd_endpoint_attr;

/* `attr` may be null. */
MPND_API mpnd_status mpnd_endpoint_open(const mpnd_endpoint_attr* attr, mpnd_endpoint* endpoint);

/* Delivers what was sent, cancels the receives, returns borrowed buffers and frees the endpoint.
 * If MPND_CLOSE_TIMEOUT passes first, it still frees it, and returns MPND_ERR_TIMEOUT. */
MPND_API mpnd_status mpnd_endpoint_close(mpnd_endpoint endpoint);

MPND_API mpnd_status mpnd_endpoint_address(mpnd_endpoint endpoint, mpnd_address* address);

/* Fails as mpnd_peer_add would if the bytes are not an address that this library can use. */
MPND_API mpnd_status mpnd_address_check(const mpnd_address* address);

/* Gives an address its number, the same one every time. Connects only on first use. */
MPND_API mpnd_status mpnd_peer_add(mpnd_endpoint endpoint, const mpnd_address* address,
                                   mpnd_peer* peer);

/* Frees all that is kept for a peer that is lost or was never used. Its number goes to the next new
 * peer. MPND_ERR_BUSY if it is connected or being probed, or a message or a loan of its is held. */
MPND_API mpnd_status mpnd_peer_remove(mpnd_endpoint endpoint, mpnd_peer peer);

typedef struct mpnd_peer_info {
  size_t size; /* sizeof(mpnd_peer_info), set by the caller. */
  mpnd_address address;
  mpnd_status status;    /* MPND_OK, or why the peer is lost. */
  const char* transport; /* Such as "shm". Empty if none reaches the peer. */
  char detail[256];      /* Why that transport was chosen, or how the peer was lost. */
} mpnd_peer_info;

MPND_API mpnd_status mpnd_peer_query(mpnd_endpoint endpoint, mpnd_peer peer, mpnd_peer_info* info);

/* Does the work that is waiting, and runs callbacks and handlers. Tests and waits do so too.
 * Returns 0 if there was none, a positive number if there was, or a negative mpnd_status. */
MPND_API int mpnd_progress(mpnd_endpoint endpoint);

/* The same, but first waits for work. MPND_ERR_TIMEOUT if none came. */
MPND_API mpnd_status mpnd_progress_wait(mpnd_endpoint endpoint, uint64_t timeout);

/* A descriptor for poll or epoll. After mpnd_endpoint_arm returns MPND_OK, it becomes readable when
 * there may be work. Do not read or close it. */
MPND_API mpnd_status mpnd_endpoint_descriptor(mpnd_endpoint endpoint, int* descriptor);

/* Call last before sleeping on the descriptor. MPND_ERR_RETRY: work was found and done instead, so
 * look at your requests again first. */
MPND_API mpnd_status mpnd_endpoint_arm(mpnd_endpoint endpoint);

/* The name of the statistic at `index`, counting from 0, or null past the last. */
MPND_API const char* mpnd_statistic_name(size_t index);

MPND_API mpnd_status mpnd_endpoint_statistic(mpnd_endpoint endpoint, const char* name,
                                             uint64_t* value);

typedef struct mpnd_transport_info {
  size_t size; /* sizeof(mpnd_transport_info), set by the caller. */
  const char* name;
  mpnd_status status; /* MPND_OK if it is usable. */
  char detail[256];   /* What it runs on and what it must do without, or why it is unusable. */
} mpnd_transport_info;

/* Tries the transport at `index`, counting from 0. MPND_ERR_RANGE past the last. */
MPND_API mpnd_status mpnd_transport_query(size_t index, mpnd_transport_info* info);

#endif
