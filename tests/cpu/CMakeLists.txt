neurun_test(cpu neurun_exec neurun_reference neurun_cpu)

add_test(NAME simd_symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_simd_symbols
                                   $<TARGET_FILE:neurun_simd> ${CMAKE_NM})
