#include "api/nnapi/result.h"

#include <cstdio>
#include <cstdlib>
#include <new>
#include <system_error>

#include "neurun/error.h"

namespace neurun::nnapi {
namespace {

int code_of(ErrorCode code, int if_invalid) {
  switch (code) {
    case ErrorCode::kOutOfMemory:
      return ANEURALNETWORKS_OUT_OF_MEMORY;
    case ErrorCode::kDeadlineExceeded:
      return ANEURALNETWORKS_MISSED_DEADLINE_TRANSIENT;
    case ErrorCode::kIo:
    case ErrorCode::kCancelled:
      return ANEURALNETWORKS_OP_FAILED;
    default:
      return if_invalid;
  }
}

}  // namespace

void require_state(bool condition, const char* otherwise) {
  if (!condition) throw Refusal(ANEURALNETWORKS_BAD_STATE, otherwise);
}

bool is_logging() {
  const char* level = secure_getenv("NEURUN_LOG");
  return level != nullptr && *level != '\0' && std::string_view(level) != "0";
}

void log(std::string_view source, std::string_view message) noexcept {
  if (!is_logging()) return;
  // Unlike fmt::print(), this cannot throw, even when memory has run out.
  static_cast<void>(std::fprintf(stderr, "neurun: %.*s: %.*s\n", static_cast<int>(source.size()),
                                 source.data(), static_cast<int>(message.size()), message.data()));
}

int result_of(std::string_view source, core::FunctionRef<void()> body, int if_invalid) noexcept {
  const auto refuse = [&](const std::exception& error, int code) {
    log(source, error.what());
    return code;
  };
  try {
    body();
    return ANEURALNETWORKS_NO_ERROR;
  } catch (const Refusal& refusal) {
    return refuse(refusal, refusal.code());
  } catch (const Error& error) {
    return refuse(error, code_of(error.code(), if_invalid));
  } catch (const std::bad_alloc& error) {
    return refuse(error, ANEURALNETWORKS_OUT_OF_MEMORY);
  } catch (const std::system_error& error) {
    // The system has no thread or descriptor to spare.
    return refuse(error, ANEURALNETWORKS_RESOURCE_EXHAUSTED_TRANSIENT);
  } catch (const std::exception& error) {
    return refuse(error, ANEURALNETWORKS_OP_FAILED);
  }
}

}  // namespace neurun::nnapi
