# Links what Wheel.cmake describes, from the objects that the static libraries and `blasd` are made of.

blasd_linked_libraries(libraries blasd_client blasd_inspect blasd_local)
list(FILTER libraries INCLUDE REGEX "^blasd_")
list(REMOVE_ITEM libraries blasd_gpu_runtime)
if(BLASD_GPU STREQUAL "hip")
  list(REMOVE_ITEM libraries blasd_gpu_backend blasd_gpu_kernels)
  list(APPEND libraries blasd_plugin_loader)
endif()
list(TRANSFORM libraries REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(blasd_shared SHARED EXCLUDE_FROM_ALL ${objects})
target_link_libraries(blasd_shared PRIVATE blasd_client blasd_inspect blasd_local)

# With the shared library first, the linker takes from the static ones only what that lacks.
get_target_property(libraries blasd LINK_LIBRARIES)
list(FILTER libraries INCLUDE REGEX "^(absl::|blasd_)")
add_executable(blasd_shared_program EXCLUDE_FROM_ALL $<TARGET_OBJECTS:blasd>)
target_link_libraries(blasd_shared_program PRIVATE blasd_shared ${libraries})
set_target_properties(blasd_shared_program PROPERTIES OUTPUT_NAME blasd)

set(targets blasd_shared blasd_shared_program)
if(BLASD_GPU STREQUAL "hip")
  set_target_properties(${targets} PROPERTIES BLASD_GPU_PLUGIN ON)
  add_library(blasd_hip SHARED EXCLUDE_FROM_ALL
    $<TARGET_OBJECTS:blasd_gpu_backend> $<TARGET_OBJECTS:blasd_plugin_entry_points>)
  target_link_libraries(blasd_hip PRIVATE blasd_shared blasd_gpu_backend)
  list(APPEND targets blasd_hip)
else()
  file(REMOVE ${parts}/libblasd_hip.so) # This folder may have been built for AMD before.
endif()

# Calls to a library's own functions are direct, and no other library can take them over.
set_target_properties(${targets} PROPERTIES
  LINK_OPTIONS LINKER:-Bsymbolic-functions,--as-needed,--no-undefined LINKER_LANGUAGE CXX
  LIBRARY_OUTPUT_DIRECTORY ${parts} RUNTIME_OUTPUT_DIRECTORY ${parts}
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
# With an RPATH, unlike a RUNPATH, the interpreter's own also counts. So under conda's Python a build
# from source takes conda's OpenSSL, which is newer and which the module `ssl` needs.
target_link_options(blasd_shared PUBLIC LINKER:--disable-new-dtags)
add_custom_target(blasd_wheel_parts)
add_dependencies(blasd_wheel_parts blasd ${targets})
