// The best settings that we know for UCX on one host.
#pragma once

#include <array>

namespace bench {

inline constexpr std::array kUcxTuning{
    "UCX_TLS=self,posix",  // No process_vm_readv. With sysv too, a get is emulated.
    "UCX_MM_SEG_SIZE=32k",
    "UCX_MM_FIFO_ELEM_SIZE=1152",  // Messages up to 1 KiB travel in the queue itself.
};

}  // namespace bench
