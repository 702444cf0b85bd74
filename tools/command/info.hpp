// `millpond info`: what the library finds on this machine, and how it is set.
#pragma once

namespace command {

void print_info(bool json);

}  // namespace command
