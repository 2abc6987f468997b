#pragma once

#include <cstdint>
#include <exception>
#include <new>
#include <string>

#include "neurun/error.h"

namespace neurun::cli {

enum class ExitCode : std::uint8_t {
  kSuccess = 0,
  kFailure = 1,
  kBadUsage = 2,
  kBadModel = 3,
  kResultsDiffer = 4,
};

struct Failure {
  ExitCode code;
  std::string message;
};

inline Failure failure_of(const std::exception& thrown) {
  if (dynamic_cast<const std::bad_alloc*>(&thrown) != nullptr)
    return {ExitCode::kFailure, "out of memory"};
  const auto* error = dynamic_cast<const Error*>(&thrown);
  switch (error != nullptr ? error->code() : ErrorCode::kIo) {
    case ErrorCode::kInvalidArgument:
      return {ExitCode::kBadUsage, thrown.what()};
    case ErrorCode::kInvalidModel:
    case ErrorCode::kUnsupported:
      return {ExitCode::kBadModel, thrown.what()};
    default:
      return {ExitCode::kFailure, thrown.what()};
  }
}

}  // namespace neurun::cli
