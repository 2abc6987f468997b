# `cmake --install`: the program, the libraries, their headers, a CMake package and pkg-config files.

foreach(library neurun neuralnetworks tensorflowlite_c)
  add_library(neurun::${library} ALIAS ${library})
endforeach()

if(SKBUILD)
  install(TARGETS neurun_cli RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  return()
endif()

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(headers ${CMAKE_INSTALL_INCLUDEDIR})
set(libraries ${CMAKE_INSTALL_LIBDIR})

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(neurun_cli PROPERTIES INSTALL_RPATH $ORIGIN/${to_libraries})
install(TARGETS neurun_cli)

install(TARGETS neurun neuralnetworks EXPORT neurun INCLUDES DESTINATION ${headers})
install(DIRECTORY include/neurun TYPE INCLUDE)
install(FILES include/NeuralNetworks.h TYPE INCLUDE)

# These have TensorFlow's names, so they stay off the default paths and shadow no other copy.
install(TARGETS tensorflowlite_c EXPORT neurun LIBRARY DESTINATION ${libraries}/neurun
        INCLUDES DESTINATION ${headers}/neurun/tflite_c)
install(DIRECTORY include/tflite_c DESTINATION ${headers}/neurun)

install(FILES LICENSE README.md TYPE DOC)
install(FILES NOTICE TYPE DOC OPTIONAL)  # A release has one.

install(EXPORT neurun NAMESPACE neurun:: FILE neurunConfig.cmake DESTINATION ${libraries}/cmake/neurun)
write_basic_package_version_file(neurunConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/neurunConfigVersion.cmake DESTINATION ${libraries}/cmake/neurun)

# The paths start at the file itself, so they hold for any --prefix.
file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
function(neurun_pkg_config name description compile_flags link_flags)
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@to_headers@

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
Cflags: @compile_flags@
Libs: @link_flags@
]])
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${libraries}/pkgconfig)
endfunction()
neurun_pkg_config(neurun "An on-device neural-network runtime"
                  [[-I${includedir}]] [[-L${libdir} -lneurun]])
neurun_pkg_config(neurun-tflite-c "TensorFlow Lite's C API, on neurun"
                  [[-I${includedir}/neurun/tflite_c]]
                  [[-L${libdir}/neurun -Wl,-rpath,${libdir}/neurun -ltensorflowlite_c]])
