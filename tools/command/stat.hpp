#pragma once

#include <sys/types.h>

namespace command {

/// Prints the pools and endpoints of another process.
void print_stat(pid_t pid, bool json);

}  // namespace command
