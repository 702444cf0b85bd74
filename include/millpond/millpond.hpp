// The whole C API, and the C++ layer over it.
#pragma once

#include <millpond/millpond.h>

#include <millpond/buffer.hpp>
#include <millpond/buffer_ring.hpp>
#include <millpond/bytes.hpp>
#include <millpond/doorbell.hpp>
#include <millpond/endpoint.hpp>
#include <millpond/error.hpp>
#include <millpond/event_queue.hpp>
#include <millpond/job.hpp>
#include <millpond/numa.hpp>
#include <millpond/pool.hpp>
#include <millpond/receive_queue.hpp>
#include <millpond/region.hpp>
#include <millpond/request.hpp>
