#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

#include "neurun/export.h"

namespace neurun {

enum class ErrorCode : std::uint8_t {
  kInvalidArgument,  ///< A bad option, input or call.
  kInvalidModel,     ///< A malformed model, or one that cannot run on these shapes or values.
  kUnsupported,      ///< A well-formed model that needs something neurun lacks.
  kIo,               ///< A file could not be read or written.
  kOutOfMemory,      ///< The system or the memory limit refused an allocation.
  kCancelled,
  kDeadlineExceeded,
};

/// The one exception type that neurun throws.
class NEURUN_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  [[nodiscard]] ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace neurun
