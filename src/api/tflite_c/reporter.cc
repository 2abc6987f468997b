#include "api/tflite_c/reporter.h"

#include <array>
#include <cstdarg>
#include <cstdio>

namespace neurun::tflite_c {
namespace {

// NOLINTNEXTLINE(modernize-avoid-variadic-functions): nothing else makes a va_list.
void call_with_arguments(const Reporter& reporter, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  reporter.function(reporter.user_data, format, arguments);
  va_end(arguments);
}

}  // namespace

void Reporter::report(const char* message) const {
  if (function == nullptr) {
    std::fprintf(stderr, "neurun: %s\n", message);
  } else {
    call_with_arguments(*this, "%s", message);
  }
}

void Reporter::report(const char* format, va_list arguments) const {
  std::array<char, 1024> message{};
  std::vsnprintf(message.data(), message.size(), format, arguments);
  report(message.data());
}

}  // namespace neurun::tflite_c
