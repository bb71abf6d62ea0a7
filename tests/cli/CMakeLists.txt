# The system's Python comes first, since that is the one that Debian's pytest and NumPy are for.
find_program(BLASD_PYTHON python3 HINTS /usr/bin REQUIRED)

add_test(NAME cli
  COMMAND ${BLASD_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
set_tests_properties(cli PROPERTIES ENVIRONMENT BLASD_PROGRAM=$<TARGET_FILE:blasd>)
