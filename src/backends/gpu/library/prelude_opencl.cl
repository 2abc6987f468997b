// What the kernels need, in OpenCL C 1.2.

// 8-bit results must not depend on whether a compiler fuses a product with a sum.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef long i64;
typedef ulong u64;

#define DEVICE static inline __attribute__((always_inline))
#define GLOBAL __global
#define LOCAL __local
#define LOCAL_MEMORY(name) __local uint4 name[LOCAL_BYTES / 16]

#define BUFFER(name) GLOBAL uchar* restrict name, ulong name##_offset
#define CONSTANT(name) GLOBAL const uchar* restrict name, ulong name##_offset
#define OPEN(name) name += name##_offset;
#define KERNEL __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void run(ENTRY)

#define THREAD ((uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define AWAIT_INPUTS() (void)0

#if CAPABILITY > 0
#define MULTIPLY_ADD fma
#else
#define MULTIPLY_ADD mad
#endif
#define ALL_TWO(x) ((uint2)(x))
#define ALL_FOUR(x) ((uint4)(x))
