neurun_test(gpu neurun_api GTest::gmock)
target_compile_definitions(gpu_test PRIVATE
                           NEURUN_KERNEL_LIBRARY="${PROJECT_SOURCE_DIR}/src/backends/gpu/library")

# Debian 13 has no Oclgrind.
find_program(NEURUN_OCLGRIND oclgrind)
if(NEURUN_OCLGRIND AND NOT NEURUN_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  # It interprets each instruction, so only a few small cases run here.
  set(sample *.Attention*/opencl:*Block*Products/opencl:*.Normalizations/opencl:*.NewMoves*/opencl)
  add_test(NAME gpu_on_oclgrind
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/simulate $<TARGET_FILE:gpu_test> --gtest_filter=${sample})
  set_tests_properties(gpu_on_oclgrind PROPERTIES ENVIRONMENT "NEURUN_TEST_PERCENT=50;CI=1")
endif()
