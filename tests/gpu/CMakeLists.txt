neurun_test(gpu neurun_api GTest::gmock)
target_compile_definitions(gpu_test PRIVATE
                           NEURUN_KERNEL_LIBRARY="${PROJECT_SOURCE_DIR}/src/backends/gpu/library")
