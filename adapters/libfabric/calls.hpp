// What every call from libfabric has in common: its objects, its errors and its log.
#pragma once

#include <millpond/millpond.h>
#include <rdma/fabric.h>
#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>

#include <atomic>
#include <memory>
#include <mutex>
#include <new>
#include <utility>

namespace mpnd::provider {

/// Writable, because libfabric keeps its own state in it.
extern fi_provider identity;

/// Ends a call with this positive FI_E* code.
struct Refusal {
  int code;
};

/// Logs why, and throws a Refusal.
[[noreturn, gnu::cold]] void refuse(int code, const char* why);

/// The positive FI_E* code that stands for a failure of ours.
[[gnu::cold]] int error_of(mpnd_status status) noexcept;

/// Refuses with the library's own explanation if it has failed.
inline void check(mpnd_status status) {
  if (status < 0) refuse(error_of(status), mpnd_last_error());
}

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) refuse(FI_EINVAL, "a required argument is null");
  return *pointer;
}

inline void check_flags(uint64_t flags, uint64_t known) {
  if ((flags & ~known) != 0) refuse(FI_EBADFLAGS, "the call does not take one of these flags");
}

template <auto Function>
struct Entry;

template <class Result, class... Arguments, Result (*Function)(Arguments...)>
struct Entry<Function> {
  static Result call(Arguments... arguments) noexcept {
    try {
      return Function(arguments...);
    } catch (const Refusal& refusal) {
      return -refusal.code;
    } catch (const std::bad_alloc&) {
      return -FI_ENOMEM;
    } catch (...) {
      return -FI_EOTHER;
    }
  }
};

/// `Function` as an entry of libfabric's tables, which no exception leaves.
template <auto Function>
inline constexpr auto entry = &Entry<Function>::call;

/// Converts to an entry of any signature that returns -FI_ENOSYS.
inline constexpr struct Unsupported {
  template <class Result, class... Arguments>
  using Pointer = Result (*)(Arguments...);

  template <class Result, class... Arguments>
  constexpr operator Pointer<Result, Arguments...>() const {
    return [](Arguments...) -> Result { return -FI_ENOSYS; };
  }
} unsupported;

/// The object of ours behind one of libfabric's pointers. Each fid_* starts with its fid.
template <class Object>
Object& as(fid* object) noexcept {
  return static_cast<Object&>(*reinterpret_cast<typename Object::Fid*>(object));
}

template <class Object>
Object& as(typename Object::Fid* object) noexcept {
  return static_cast<Object&>(*object);
}

/// The base of our objects. One that others use refuses to close.
template <class FidType>
class Object : public FidType {
 public:
  using Fid = FidType;

  Object(size_t fid_class, fi_ops& operations, void* context) : Fid{} {
    this->fid = {fid_class, context, &operations};
  }
  Object(const Object&) = delete;

  std::atomic<size_t> users{0};
};

/// Keeps an object from being closed. May be empty.
template <class Used>
class Use {
 public:
  Use() = default;
  explicit Use(Used& used) : used_(&used) { ++used.users; }
  Use(Use&& other) noexcept : used_(std::exchange(other.used_, nullptr)) {}
  Use& operator=(Use other) noexcept {
    std::swap(used_, other.used_);
    return *this;
  }
  ~Use() {
    if (used_ != nullptr) --used_->users;
  }

  explicit operator bool() const noexcept { return used_ != nullptr; }
  Used* operator->() const noexcept { return used_; }
  Used& operator*() const noexcept { return *used_; }

 private:
  Used* used_ = nullptr;
};

template <class Closed>
int close_object(fid* object) {
  auto& closed = as<Closed>(object);
  if (closed.users > 0) refuse(FI_EBUSY, "close the objects that use this one first");
  delete &closed;
  return 0;
}

/// The table of an object that is closed by `close`, and may take `bind` and `control`.
constexpr fi_ops basic_ops(decltype(fi_ops::close) close, decltype(fi_ops::bind) bind = unsupported,
                           decltype(fi_ops::control) control = unsupported) {
  return {.size = sizeof(fi_ops),
          .close = close,
          .bind = bind,
          .control = control,
          .ops_open = unsupported};
}

/// A mutex that costs one branch where only one thread at a time comes.
class OptionalMutex {
 public:
  explicit OptionalMutex(bool needed) : needed_(needed) {}

  void lock() {
    if (needed_) [[unlikely]] {
      mutex_.lock();
    }
  }
  void unlock() {
    if (needed_) [[unlikely]] {
      mutex_.unlock();
    }
  }

 private:
  const bool needed_;
  std::mutex mutex_;
};

}  // namespace mpnd::provider
