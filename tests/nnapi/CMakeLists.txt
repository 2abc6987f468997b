neurun_test(nnapi neuralnetworks)

if(NOT NEURUN_SANITIZE)
  add_test(NAME nnapi_exports
           COMMAND ${CMAKE_COMMAND} -DLIBRARY=$<TARGET_FILE:neuralnetworks> -DNM=${CMAKE_NM}
                   -DHEADER=${PROJECT_SOURCE_DIR}/include/NeuralNetworks.h
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/check_exports.cmake)
endif()
