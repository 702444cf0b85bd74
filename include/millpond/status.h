/* What every call returns, and how to learn the cause of a failure. */
#ifndef MILLPOND_STATUS_H
#define MILLPOND_STATUS_H

#include <stddef.h>
#include <stdint.h>

/* Marks a function of the library. Where it can, the caller skips the PLT's extra jump. */
#if __has_attribute(noplt)
#define MPND_LINKAGE __attribute__((visibility("default"), noplt))
#else
#define MPND_LINKAGE __attribute__((visibility("default")))
#endif
#ifdef __cplusplus
#define MPND_API extern "C" MPND_LINKAGE
#else
#define MPND_API MPND_LINKAGE
#endif

/* Failures are negative, so `status < 0` is the whole error check. */
typedef enum mpnd_status {
  MPND_OK = 0,                /* Done. */
  MPND_PENDING = 1,           /* Accepted, and not finished yet. */
  MPND_ERR_RETRY = -1,        /* Full for now. Nothing was done; try again later. */
  MPND_ERR_EMPTY = -2,        /* Nothing to take for now. */
  MPND_ERR_ARGUMENT = -3,     /* An argument makes no sense. */
  MPND_ERR_HANDLE = -4,       /* A handle is null, stale or invented. */
  MPND_ERR_FOREIGN = -5,      /* A pointer is not the start of one of our objects. */
  MPND_ERR_NOT_HELD = -6,     /* An object was given back that the caller does not hold. */
  MPND_ERR_RANGE = -7,        /* An index, offset or size is out of range. */
  MPND_ERR_MEMORY = -8,       /* Out of memory or address space. */
  MPND_ERR_LIMIT = -9,        /* A stated limit, ours or the system's, was reached. */
  MPND_ERR_HOOK = -10,        /* One of the caller's hooks failed. */
  MPND_ERR_BUSY = -11,        /* Still in use, or not allowed from inside a callback. */
  MPND_ERR_SETTING = -12,     /* A setting has a bad name or value. */
  MPND_ERR_UNAVAILABLE = -13, /* This build or this machine cannot do it. */
  MPND_ERR_SYSTEM = -14,      /* A system call or another library failed. */
  MPND_ERR_ADDRESS = -15,     /* An address is malformed. */
  MPND_ERR_VERSION = -16,     /* The peer speaks another version of the protocol. */
  MPND_ERR_PROTOCOL = -17,    /* The peer sent something that makes no sense. */
  MPND_ERR_PEER_LOST = -18,   /* The peer died, closed its endpoint or cannot be reached. */
  MPND_ERR_ACCESS = -19,      /* A wrong key, or a right that was not granted. */
  MPND_ERR_ALIGNMENT = -20,   /* An atomic's target is not aligned to its size. */
  MPND_ERR_HANDLER = -21,     /* The peer has no such active-message handler. */
  MPND_ERR_TRUNCATED = -22,   /* The message was longer than the receive's buffer. */
  MPND_ERR_CANCELLED = -23,   /* The operation was cancelled. */
  MPND_ERR_TIMEOUT = -24      /* The time ran out. What was waited for is still under way. */
} mpnd_status;

/* The enumerator's name, such as "MPND_ERR_TRUNCATED". */
MPND_API const char* mpnd_status_name(mpnd_status status);

/* The cause of this thread's last failure. Valid until its next call into the library. */
MPND_API const char* mpnd_last_error(void);

/* The library's version, such as "0.1.0". */
MPND_API const char* mpnd_version(void);

#endif
