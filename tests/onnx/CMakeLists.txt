if(NOT TARGET neurun_python)
  return()
endif()

add_custom_target(onnx_operators_page
                  COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
                          ${NEURUN_VENV_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/onnx_operators_page.py
                  DEPENDS neurun_python COMMENT "Writing docs/onnx-operators.md")
