# The package goes into a wheel, or else into <build>/python for the tests' interpreter.
if(NOT SKBUILD)
  set(Python_EXECUTABLE ${NEURUN_VENV_PYTHON})
  if(NOT EXISTS ${Python_EXECUTABLE})
    message(STATUS "No Python package: `make venv` sets up what it needs")
    return()
  endif()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/neurun)
nanobind_add_module(neurun_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN neurun
                    src/arrays.cc src/block_pool.cc src/caller.cc src/decoder.cc
                    src/device_tensor.cc src/gil.cc src/module.cc src/result_memory.cc src/runner.cc
                    src/runner_calls.cc src/watched_tensors.cc)
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()
target_compile_definitions(neurun_python PRIVATE NEURUN_VERSION="${PROJECT_VERSION}"
                           NPY_NO_DEPRECATED_API=NPY_1_23_API_VERSION
                           NPY_TARGET_VERSION=NPY_1_23_API_VERSION)
target_link_libraries(neurun_python PRIVATE neurun_api Python::NumPy)
target_link_options(neurun_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(neurun_python PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY ${package} UNITY_BUILD ${NEURUN_UNITY})
install(TARGETS neurun_python LIBRARY DESTINATION neurun COMPONENT python EXCLUDE_FROM_ALL)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} neurun/*.py
     neurun/*.egg-info)
foreach(module IN LISTS modules)
  configure_file(${module} ${module} COPYONLY)
endforeach()
# As pip does on installing. A change to a module runs this file again.
execute_process(COMMAND ${Python_EXECUTABLE} -m compileall -q -f ${package} COMMAND_ERROR_IS_FATAL ANY)
