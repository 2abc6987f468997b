#pragma once

#include <concepts>
#include <cstddef>
#include <type_traits>
#include <utility>

namespace neurun::core {

template <class Signature>
class FunctionRef;

/// A callable passed down the stack. Unlike std::function it never allocates and owns nothing.
template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
 public:
  template <class F>
    requires(!std::same_as<F, FunctionRef> && std::invocable<const F&, Args...>)
  FunctionRef(const F& callable)  // NOLINT(google-explicit-constructor)
      : callable_(reinterpret_cast<const std::byte*>(&callable)),
        call_([](const std::byte* erased, Args... args) -> Result {  // NOLINT(*-value-param)
          return (*reinterpret_cast<const F*>(erased))(std::forward<Args>(args)...);
        }) {}

  Result operator()(Args... args) const { return call_(callable_, std::forward<Args>(args)...); }

 private:
  const std::byte* callable_;
  Result (*call_)(const std::byte*, Args...);
};

}  // namespace neurun::core
