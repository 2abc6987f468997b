add_library(neurun_simd STATIC dispatch.cc)
target_link_libraries(neurun_simd PUBLIC neurun_base)

file(GLOB all_loops CONFIGURE_DEPENDS *.cc)
list(FILTER all_loops EXCLUDE REGEX "(dispatch|dot_depthwise|bfloat_gemm|screened_gemm|mmla_gemm).cc")
# The compiler makes the vectors of these.
file(GLOB plain_loops CONFIGURE_DEPENDS plain_*.cc)
set(vectorize -fno-trapping-math $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
set_source_files_properties(transpose.cc PROPERTIES COMPILE_OPTIONS "${vectorize}")
# They are many, and mostly wait for memory. So they get no second vector loop for their ends, and
# AVX-512 uses those of AVX2.
list(APPEND vectorize $<$<CXX_COMPILER_ID:GNU>:--param=vect-epilogues-nomask=0>)
set_source_files_properties(${plain_loops} PROPERTIES COMPILE_OPTIONS "${vectorize}")
set(wide_loops ${all_loops})
list(REMOVE_ITEM wide_loops ${plain_loops})
set(dot_loops block_products.cc integer_gemm.cc dot_depthwise.cc)

# neurun_isa(<name> <sources> <compiler flags>...)
# The sources once more, for one instruction set. They are optimised in every build, since
# unoptimised they would be too slow to test and would leave inline functions for the linker to mix.
# The flags may allow only the features that its row in dispatch.cc names.
function(neurun_isa name sources)
  add_library(neurun_simd_${name} OBJECT ${sources})
  target_link_libraries(neurun_simd_${name} PRIVATE neurun_base deps::gemmlowp deps::highway)
  target_compile_definitions(neurun_simd_${name} PRIVATE NEURUN_SIMD=${name} NDEBUG)
  target_compile_options(neurun_simd_${name} PRIVATE -O2 -g0 -U_GLIBCXX_ASSERTIONS ${ARGN})
  # The loops never throw or call back, and their unwind tables would be 2% of the library.
  target_compile_options(neurun_simd_${name} PRIVATE -fno-exceptions -fno-asynchronous-unwind-tables
                                                     -fno-unwind-tables)
  if(NEURUN_SANITIZE)
    # With these too, the unrolled loops take many minutes to compile.
    target_compile_options(neurun_simd_${name} PRIVATE -fno-sanitize=undefined,fuzzer-no-link)
  endif()
  target_sources(neurun_simd PRIVATE $<TARGET_OBJECTS:neurun_simd_${name}>)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  # Scheduling before registers are assigned makes GCC spill the largest tiles.
  set(neon $<$<CXX_COMPILER_ID:GNU>:-fno-schedule-insns>)
  neurun_isa(baseline "${all_loops}" ${neon} -march=armv8-a)
  neurun_isa(neondot "${dot_loops}" ${neon} -march=armv8.2-a+dotprod)
  neurun_isa(neoni8mm mmla_gemm.cc ${neon} -march=armv8.2-a+dotprod+i8mm)
else()
  set(avx2 -mavx2 -mfma -mbmi -mbmi2 -mf16c -mtune=haswell)
  set(avx512 ${avx2} -mavx512f -mavx512vl -mavx512dq -mavx512bw)
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    # GCC 12 warns of its own headers' deliberately undefined vectors.
    list(APPEND avx512 -Wno-uninitialized -Wno-maybe-uninitialized)
  endif()
  neurun_isa(baseline "${all_loops}")
  neurun_isa(ssse3 table_look_up.cc -mssse3)
  neurun_isa(avx2 "${all_loops};screened_gemm.cc" ${avx2})
  neurun_isa(avxvnni "${dot_loops}" ${avx2} -mavxvnni)
  neurun_isa(avx512 "${wide_loops}" ${avx512})
  neurun_isa(avx512vnni "${dot_loops}" ${avx512} -mavx512vnni)
  neurun_isa(avx512bf16 bfloat_gemm.cc ${avx512} -mavx512bf16)
endif()
