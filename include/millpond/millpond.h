/* The whole C API. */
#ifndef MILLPOND_MILLPOND_H
#define MILLPOND_MILLPOND_H

#include <millpond/active.h>
#include <millpond/buffer.h>
#include <millpond/buffer_ring.h>
#include <millpond/doorbell.h>
#include <millpond/endpoint.h>
#include <millpond/event_queue.h>
#include <millpond/handover.h>
#include <millpond/job.h>
#include <millpond/numa.h>
#include <millpond/pool.h>
#include <millpond/pool_inline.h>
#include <millpond/receive_queue.h>
#include <millpond/region.h>
#include <millpond/request.h>
#include <millpond/rma.h>
#include <millpond/settings.h>
#include <millpond/status.h>
#include <millpond/tagged.h>

#endif
