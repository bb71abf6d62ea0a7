# The compiled files of the Python package, which are left in python/blasd of the build folder:
#
#   libblasd_shared.so   both clients, the engine, the kernels and the file formats
#   libblasd_hip.so      for AMD: the GPU's back end and kernels, which the first then lacks
#   blasd                the program, linked to that library
#   _core.*.so           the module, linked to it too
#
# The target blasd_wheel_parts makes all but the module, and needs no Python. A build that is given
# BLASD_BUILT takes those from that folder, and so compiles only the module.

if(BLASD_BUILT)
  set(parts ${BLASD_BUILT}/python/blasd)
  add_library(blasd_shared SHARED IMPORTED)
  set_target_properties(blasd_shared PROPERTIES IMPORTED_LOCATION ${parts}/libblasd_shared.so)
else()
  set(parts ${PROJECT_BINARY_DIR}/python/blasd)
  include(${CMAKE_CURRENT_LIST_DIR}/WheelParts.cmake)
endif()
target_include_directories(blasd_shared
  INTERFACE ${PROJECT_SOURCE_DIR}/client_cpp/include ${PROJECT_SOURCE_DIR}/client_cpp/local/include
            ${PROJECT_SOURCE_DIR}/contract/include)
target_link_libraries(blasd_shared INTERFACE absl::statusor absl::time)

if(NOT BLASD_PYTHON_MODULE)
  return()
endif()
add_subdirectory(client_python)

if(NOT SKBUILD)
  return()
endif()
if(NOT BLASD_BUILT)
  add_dependencies(blasd_python blasd_wheel_parts)
endif()
set_target_properties(blasd_python PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS blasd_python DESTINATION blasd)
install(PROGRAMS ${parts}/blasd ${parts}/libblasd_shared.so DESTINATION blasd)
install(PROGRAMS ${parts}/libblasd_hip.so DESTINATION blasd OPTIONAL)

get_directory_property(python_minor DIRECTORY client_python DEFINITION Python_VERSION_MINOR)
configure_file(deploy/packages/blasd.sh.in blasd.sh @ONLY)
install(PROGRAMS ${PROJECT_BINARY_DIR}/blasd.sh DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME blasd)
