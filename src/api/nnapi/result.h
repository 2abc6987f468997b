// From exceptions to result codes, at the edge of the C API.
#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "NeuralNetworks.h"
#include "base/function_ref.h"

namespace neurun::nnapi {

/// A refusal with a result code that neurun::Error has no word for.
class Refusal : public std::runtime_error {
 public:
  Refusal(int code, const std::string& reason) : std::runtime_error(reason), code_(code) {}
  [[nodiscard]] int code() const { return code_; }

 private:
  int code_;
};

/// Refuses with BAD_STATE unless `condition` holds.
void require_state(bool condition, const char* otherwise);

/// Refuses with UNEXPECTED_NULL if a pointer is null.
void require_pointers(const auto*... pointers) {
  if (!(static_cast<bool>(pointers) && ...)) {
    throw Refusal(ANEURALNETWORKS_UNEXPECTED_NULL, "an argument is null");
  }
}

bool is_logging();
/// Writes a line to stderr if NEURUN_LOG asks for it.
void log(std::string_view source, std::string_view message) noexcept;

/// Runs `body`, and logs under `source` why it failed. An invalid model or argument gives
/// `if_invalid`.
int result_of(std::string_view source, core::FunctionRef<void()> body,
              int if_invalid = ANEURALNETWORKS_BAD_DATA) noexcept;

}  // namespace neurun::nnapi
