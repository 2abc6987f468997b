# The suites that Python drives. They run on the package and the programs of this build.

set(shared ${PROJECT_SOURCE_DIR}/../shared)

# neurun_python_test(<name> <arguments>... [VARIABLES <NAME=value>...] [SHARED])
# With SHARED it needs ../shared: without that it is skipped, except in CI, where it fails.
function(neurun_python_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg SHARED "" VARIABLES)
  add_test(NAME ${name} COMMAND ${NEURUN_VENV_PYTHON} ${arg_UNPARSED_ARGUMENTS}
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  list(APPEND arg_VARIABLES PYTHONPATH=${PROJECT_BINARY_DIR}/python
                            NEURUN_TEST_BUILD=${PROJECT_BINARY_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${arg_VARIABLES}")
  if(arg_SHARED AND NOT EXISTS ${shared}/tools AND NOT DEFINED ENV{CI})
    set_tests_properties(${name} PROPERTIES DISABLED ON)
  endif()
endfunction()

add_dependencies(tests neurun_python neurun_cli neuralnetworks tensorflowlite_c)

foreach(folder python litert onnx decode)
  neurun_python_test(${folder} -m pytest -q tests/${folder})
endforeach()

set(check_models ${shared}/tools/check_models.py)
neurun_python_test(models ${check_models} SHARED)
neurun_python_test(models_reference ${check_models} SHARED VARIABLES NEURUN_BACKENDS=reference)
foreach(executor dataflow parallel)
  neurun_python_test(models_${executor} ${check_models} SHARED
                     VARIABLES NEURUN_EXECUTOR=${executor})
endforeach()

set(conformance ${shared}/tools/nnapi_conformance.py $<TARGET_FILE:neuralnetworks> --timeout 120)
foreach(mode compute async burst fenced reusable dynamic-shape memory device-memory)
  neurun_python_test(conformance_${mode} ${conformance} --mode ${mode} SHARED)
endforeach()
neurun_python_test(conformance_reference ${conformance} SHARED VARIABLES NEURUN_BACKENDS=reference)

# PoCL compiles a kernel in about half a second, so only a sample runs here. bench/gpu/run does all.
set(cache NEURUN_CACHE_DIR=off)
neurun_python_test(conformance_opencl ${conformance} --device neurun-opencl --match "^[a-p].{33}[8d]$"
                   SHARED VARIABLES ${cache})
neurun_python_test(models_opencl ${check_models} tiny_kws_int8 SHARED
                   VARIABLES ${cache} NEURUN_BACKENDS=opencl NEURUN_STRICT=1 NEURUN_EXECUTOR=dataflow)
