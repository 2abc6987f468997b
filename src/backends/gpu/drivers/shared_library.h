#pragma once

#include <dlfcn.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace neurun::core::gpu {

/// A library that the machine may lack. It stays loaded.
class SharedLibrary {
 public:
  /// The first of `names` that loads. If none does, the error ends with `advice`.
  SharedLibrary(const std::vector<std::string>& names, std::string_view advice) {
    std::string reason;
    for (const std::string& name : names) {
      handle_ = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
      name_ = name;
      if (handle_ != nullptr) return;
      if (reason.empty()) reason = dlerror();
    }
    fail(ErrorCode::kUnsupported, "{}; {}", reason, advice);
  }

  /// Null if the library lacks it.
  template <class Function>
  [[nodiscard]] Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(dlsym(handle_, symbol));
  }

  template <class Function>
  [[nodiscard]] Function* get(const char* symbol) const {
    auto* function = find<Function>(symbol);
    if (function == nullptr)
      fail(ErrorCode::kUnsupported, "{} is too old: it lacks {}", name_, symbol);
    return function;
  }

 private:
  void* handle_ = nullptr;
  std::string name_;
};

}  // namespace neurun::core::gpu
