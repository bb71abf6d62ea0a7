# find_package(blasd) gives the target blasd::client.

include(CMakeFindDependencyMacro)
find_dependency(absl)
find_dependency(gRPC CONFIG)
find_dependency(OpenSSL)
find_dependency(Threads)

include(${CMAKE_CURRENT_LIST_DIR}/blasd-targets.cmake)
