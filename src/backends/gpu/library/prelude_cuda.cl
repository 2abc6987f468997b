// What the kernels need, in CUDA C++.

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef long long i64;
typedef unsigned long long u64;

#define DEVICE static __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define LOCAL_MEMORY(name) extern __shared__ uint4 name[]

// Only constants are `restrict`: a load through such a pointer may move above AWAIT_INPUTS().
#define BUFFER(name) uchar* name
#define CONSTANT(name) const uchar* __restrict__ name
#define OPEN(name)
#define KERNEL extern "C" __global__ void __launch_bounds__(THREADS, 1) run(ENTRY)

#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define BARRIER() __syncthreads()

// From compute capability 9.0 a kernel starts while the one before it runs. Until this point it
// may touch nothing but constants; from here on the next one may start.
#if CAPABILITY >= 90
#define AWAIT_INPUTS() \
  do { KEEP_ORDER(); asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory"); } while (0)
#else
#define AWAIT_INPUTS() (void)0
#endif

#define MULTIPLY_ADD fmaf
#define ALL_TWO(x) make_uint2(x, x)
#define ALL_FOUR(x) make_uint4(x, x, x, x)
#define as_float __uint_as_float
#define as_uint __float_as_uint
