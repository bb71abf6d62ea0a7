find_package(GTest REQUIRED)

foreach(part support planning service numerics hip_stand_in netlib cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
