// Intrusive lists: adding and removing an item neither allocates nor fails.
#pragma once

namespace mpnd {

/// A place in a circle. It is not initialised until it joins one.
struct Hook {
  void stand_alone() noexcept { next = previous = this; }

  void link_before(Hook& other) noexcept {
    next = &other;
    previous = other.previous;
    previous->next = this;
    other.previous = this;
  }

  void unlink() const noexcept {
    previous->next = next;
    next->previous = previous;
  }

  /// Whether a list has no other item.
  [[nodiscard]] bool is_only() const noexcept { return next == previous; }

  Hook* next;
  Hook* previous;
};

template <class Item>
class List {
 public:
  /// The item that it is at may leave the list.
  class Iterator {
   public:
    explicit Iterator(Hook* at) : at_(at), next_(at->next) {}
    Item& operator*() const noexcept { return static_cast<Item&>(*at_); }
    void operator++() noexcept { *this = Iterator(next_); }
    bool operator==(const Iterator& other) const noexcept { return at_ == other.at_; }

   private:
    Hook* at_;
    Hook* next_;
  };

  List() { ends_.stand_alone(); }
  List(const List&) = delete;

  [[nodiscard]] bool empty() const noexcept { return ends_.next == &ends_; }
  [[nodiscard]] Item& front() const noexcept { return static_cast<Item&>(*ends_.next); }
  [[nodiscard]] Item& back() const noexcept { return static_cast<Item&>(*ends_.previous); }
  void push_back(Item& item) noexcept { item.link_before(ends_); }

  /// Removes the first item for as long as `use(item)`, which may reuse its hook, is true.
  template <class Use>
  [[gnu::always_inline]] void pop_while(Use&& use) noexcept {
    Hook* first = ends_.next;
    while (first != &ends_) {
      Hook* const second = first->next;
      if (!use(static_cast<Item&>(*first))) break;
      first = second;
    }
    ends_.next = first;
    first->previous = &ends_;
  }

  Iterator begin() noexcept { return Iterator(ends_.next); }
  Iterator end() noexcept { return Iterator(&ends_); }

  /// The items that follow `item`, or all of them if it is null, start here.
  Iterator after(Item* item) noexcept { return item != nullptr ? Iterator(item->next) : begin(); }
  /// Null for the first.
  Item* before(Item& item) noexcept {
    return item.previous != &ends_ ? static_cast<Item*>(item.previous) : nullptr;
  }

 private:
  Hook ends_;
};

}  // namespace mpnd
