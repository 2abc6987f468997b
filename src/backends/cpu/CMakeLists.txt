add_subdirectory(simd)

file(GLOB sources CONFIGURE_DEPENDS *.cc attention/*.cc blocks/*.cc copies/*.cc elementwise/*.cc layers/*.cc
     matmul/*.cc recurrent/*.cc)
add_library(neurun_cpu STATIC ${sources})
target_link_libraries(neurun_cpu PUBLIC neurun_device neurun_simd)
neurun_unity(neurun_cpu 8)
# Its loops over tiles and weights are part of the hot path in every build.
target_compile_options(neurun_cpu PRIVATE -O2 $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)
target_compile_options(neurun_cpu PRIVATE "${NEURUN_COMPACT}")
target_precompile_headers(neurun_cpu REUSE_FROM neurun_hot_headers)
