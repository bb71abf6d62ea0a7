# The system's Python comes first, since that is the one that Debian's pytest and NumPy are for.
find_program(BLASD_PYTHON python3 HINTS /usr/bin REQUIRED)

set(pytest -B -m pytest -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR})
add_test(NAME cli COMMAND ${BLASD_PYTHON} ${pytest} -k "not library")
# With safetensors, gguf, ml_dtypes and a current NumPy, which Debian lacks.
add_test(NAME cli_archives COMMAND ${BLASD_CLIENT_PYTHON} ${pytest} -k "library or npz_keeps")
set_tests_properties(cli cli_archives PROPERTIES ENVIRONMENT BLASD_PROGRAM=$<TARGET_FILE:blasd>)
