#include "base/float_mode.h"

#ifndef __aarch64__
#include <xmmintrin.h>
#endif

namespace neurun::core {
namespace {

#ifdef __aarch64__

constexpr std::uint32_t kFlushingBits = 1U << 24U;  // FZ.

std::uint32_t read_float_control() {
  std::uint64_t control = 0;
  asm volatile("mrs %0, fpcr" : "=r"(control));
  return static_cast<std::uint32_t>(control);
}

void write_float_control(std::uint32_t control) {
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{control}) : "memory");
}

#else

constexpr std::uint32_t kFlushingBits = 0x8040;  // FTZ and DAZ.
constexpr std::uint32_t kExceptionFlags = 0x3F;

std::uint32_t read_float_control() { return _mm_getcsr() & ~kExceptionFlags; }

void write_float_control(std::uint32_t control) {
  _mm_setcsr(control | (_mm_getcsr() & kExceptionFlags));
}

#endif

thread_local std::uint32_t bits_added_by_run = 0;

}  // namespace

FloatMode FloatMode::current() { return {read_float_control(), bits_added_by_run}; }

void FloatMode::adopt() const {
  if (read_float_control() != control) write_float_control(control);
  bits_added_by_run = added;
}

FloatMode FloatMode::flushing() const {
  return {control | kFlushingBits, added | (kFlushingBits & ~control)};
}

}  // namespace neurun::core
