# neurun_fuzzer(<name> <source> <libraries>... [SEEDS <command>...])
# A libFuzzer program, <name>_fuzzer, and a short seeded run of it as a test. The command is given a
# folder to write first inputs to. Only the sanitize preset has the coverage that fuzzing needs.
function(neurun_fuzzer name source)
  if(NOT NEURUN_SANITIZE MATCHES fuzzer-no-link)
    return()
  endif()
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" SEEDS)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_fuzzer PRIVATE ${arg_UNPARSED_ARGUMENTS})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(tests ${name}_fuzzer)

  if(arg_SEEDS)
    set(corpus ${PROJECT_BINARY_DIR}/corpus/${name})
    add_test(NAME ${name}_seeds COMMAND ${arg_SEEDS} ${corpus})
    set_tests_properties(${name}_seeds PROPERTIES FIXTURES_SETUP ${name}_corpus)
  endif()
  add_test(NAME ${name}_fuzzer COMMAND ${name}_fuzzer -seed=1 -runs=20000 -max_total_time=40
                                       -timeout=120 -verbosity=0 ${corpus})
  set_tests_properties(${name}_fuzzer PROPERTIES FIXTURES_REQUIRED ${name}_corpus)
endfunction()
