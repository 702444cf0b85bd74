// A ring or a queue whose policy is chosen at run time, as the C API's are.
#pragma once

#include <utility>
#include <variant>

#include "runtime/base/policy.hpp"

namespace mpnd {

template <template <class Policy> class Block>
class AnyPolicy {
 public:
  template <class... Args>
  explicit AnyPolicy(bool single_owner, Args&&... args)
      : block_(single_owner ? Either(std::in_place_index<0>, std::forward<Args>(args)...)
                            : Either(std::in_place_index<1>, std::forward<Args>(args)...)) {}

  /// Calls `use` with the block. Costs one well-predicted branch.
  template <class Use>
  [[gnu::always_inline]] decltype(auto) visit(Use&& use) {
    if (auto* owned = std::get_if<0>(&block_)) [[likely]] {
      return use(*owned);
    }
    if (auto* shared = std::get_if<1>(&block_)) return use(*shared);
    __builtin_unreachable();
  }

 private:
  using Either = std::variant<Block<SingleOwner>, Block<Concurrent>>;
  Either block_;
};

}  // namespace mpnd
