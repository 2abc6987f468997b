// Highway, for the instructions that the compiler's flags allow and no others.
#pragma once

#define HWY_COMPILE_ONLY_STATIC
#define HWY_DISABLE_PCLMUL_AES
#define HWY_DISABLE_F16C
// Highway 1.0.3 has no SSE2 target. Its SSSE3 one serves, since the loops avoid the few operations
// there that need more than SSE2.
#define HWY_WANT_SSSE3 (HWY_SSE2 == 0)

#include <hwy/base.h>

// Highway marks its functions with a list of features that grows from version to version, and a
// function cannot be inlined into one that lacks any of them. Unmarked, only an instruction that
// the flags do not allow is an error.
#undef HWY_PUSH_ATTRIBUTES
#undef HWY_POP_ATTRIBUTES
#define HWY_PUSH_ATTRIBUTES(features)
#define HWY_POP_ATTRIBUTES

#include <hwy/highway.h>
