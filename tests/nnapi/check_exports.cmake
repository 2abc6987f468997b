# The library exports the functions of its header and nothing else.
file(READ ${HEADER} header)
string(REGEX MATCHALL "ANeuralNetworks[A-Za-z0-9_]+\\(" declared "${header}")
list(TRANSFORM declared REPLACE "\\(" "")
execute_process(COMMAND ${NM} --dynamic --defined-only --format=just-symbols ${LIBRARY}
                OUTPUT_VARIABLE symbols COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "[^\n]+" exported "${symbols}")
list(SORT declared)
list(SORT exported)
list(LENGTH declared count)
if(NOT declared STREQUAL exported OR NOT count EQUAL 68)
  message(FATAL_ERROR "declared: ${declared}\nexported: ${exported}")
endif()
