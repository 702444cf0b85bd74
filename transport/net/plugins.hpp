// Decides whether an endpoint needs a network, and loads the plug-in that provides it.
#pragma once

#include <optional>

#include "runtime/base/settings.hpp"
#include "transport/net/device.hpp"

namespace mpnd::net {

struct Kind {
  TransportBit bit;
  const char* name;
};

/// Best first.
inline constexpr std::array kKinds{Kind{kVerbsBit, "verbs"}, Kind{kOfiBit, "ofi"}};

/// Raises, saying why, if the plug-in is missing or cannot do what the settings ask. `chosen` is
/// the interface, if that has been settled.
std::unique_ptr<Device> open_device(Kind kind, const Settings& settings, Counters& counters,
                                    const std::optional<Interface>& chosen = {});

struct Choice {
  Kind kind;
  std::optional<Interface> interface;  ///< Empty if there is to be no network.
  std::unique_ptr<Device> device;      ///< Null too if it is to be opened for the first peer.
  std::string why_none;
};

/// `local`: the program says that all its peers are on this host. Raises only if the user named
/// something that cannot be had.
Choice choose_device(const Settings& settings, bool local, Counters& counters);

}  // namespace mpnd::net
