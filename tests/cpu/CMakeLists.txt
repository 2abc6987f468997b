neurun_test(cpu neurun_exec neurun_reference neurun_cpu neurun_import)

add_test(NAME simd_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_simd_symbols
                                   $<TARGET_FILE:neurun_simd> ${CMAKE_NM})

# neurun_emulated_test(<name> <percent of the cases> <emulator>...)
function(neurun_emulated_test name percent)
  add_test(NAME ${name} COMMAND ${ARGN} $<TARGET_FILE:cpu_test> --gtest_brief=1)
  set_tests_properties(${name} PROPERTIES ENVIRONMENT NEURUN_TEST_PERCENT=${percent})
endfunction()

# Sanitizers reserve more address space than an emulator can give.
if(CMAKE_CROSSCOMPILING_EMULATOR)
  neurun_emulated_test(cpu_on_cortex_a53 5 ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu cortex-a53)
  neurun_emulated_test(cpu_on_cortex_a76 5 ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu cortex-a76)
  neurun_emulated_test(cpu_on_i8mm 5 ${CMAKE_CROSSCOMPILING_EMULATOR} -cpu max,sve=off,pauth=off)
  # Only the 8-bit products differ there.
  set_property(TEST cpu_on_i8mm APPEND PROPERTY ENVIRONMENT
               "GTEST_FILTER=*Convolution*:*MatMul*:*FullyConnected*:*Hybrid*:*Sums*:*Lstm*:*Saturation*")
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND NOT NEURUN_SANITIZE)
  neurun_emulated_test(cpu_without_ssse3 10 qemu-x86_64 -cpu qemu64)
endif()
