# The module blasd._core. With it, the whole package is left in python/ of the build folder, which
# tests put on PYTHONPATH. -DPython_EXECUTABLE names another Python, which must have nanobind.
if(NOT DEFINED Python_EXECUTABLE)
  set(Python_EXECUTABLE ${PROJECT_SOURCE_DIR}/build/tools/bin/python)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# In a domain of its own, its types and settings are not shared with other nanobind modules.
nanobind_add_module(blasd_python NB_DOMAIN blasd NB_SUPPRESS_WARNINGS NOMINSIZE
  src/buffer.cc
  src/call.cc
  src/client.cc
  src/clipping.cc
  src/direct_routine.cc
  src/dtypes.cc
  src/errors.cc
  src/files.cc
  src/gil.cc
  src/graph.cc
  src/job.cc
  src/layout.cc
  src/module.cc
  src/outcome.cc
  src/routines.cc
  src/runs.cc
  src/submission.cc
  src/tensor.cc
  src/view_owners.cc
  src/views.cc)
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF)
target_link_libraries(blasd_python PRIVATE blasd_shared absl::flat_hash_map absl::synchronization)

target_compile_definitions(blasd_python PRIVATE BLASD_FOR_AMD=$<STREQUAL:${BLASD_GPU},hip>)

set(package ${PROJECT_BINARY_DIR}/python/blasd)
set_target_properties(blasd_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

# Links, so that an edit to the Python sources needs no build.
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/blasd blasd/*.py*)
foreach(source IN LISTS sources ITEMS dask torch)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/blasd/${source} ${package}/${source} SYMBOLIC)
endforeach()
