# What `cmake --install` lays down, in three components:
#
#   program      bin/blasd
#   service      the systemd unit
#   development  the client library, its headers, its CMake package, and the protos

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/blasd)

# The client is static, so the libraries that it links privately come with it.
set(client_libraries builder client client_core contract proto tls wire)
foreach(name IN LISTS client_libraries)
  set_target_properties(blasd_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS blasd_${name} EXPORT blasd
    ARCHIVE COMPONENT development
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endforeach()
install(EXPORT blasd NAMESPACE blasd:: FILE blasd-targets.cmake
  DESTINATION ${package_dir} COMPONENT development)

write_basic_package_version_file(blasd-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES deploy/packages/blasd-config.cmake ${PROJECT_BINARY_DIR}/blasd-config-version.cmake
  DESTINATION ${package_dir} COMPONENT development)

install(DIRECTORY client_cpp/include/ contract/include/ TYPE INCLUDE COMPONENT development)
install(DIRECTORY proto/blasd DESTINATION ${CMAKE_INSTALL_DATADIR}/blasd/proto
  COMPONENT development)

if(BLASD_CLIENT_ONLY)
  return()
endif()

install(TARGETS blasd RUNTIME COMPONENT program)
install(FILES LICENSE TYPE DOC RENAME copyright COMPONENT program)
# systemd looks in lib, whatever the system's libraries use.
install(FILES deploy/packages/blasd.service DESTINATION lib/systemd/system COMPONENT service)

include(${CMAKE_CURRENT_LIST_DIR}/Package.cmake)
