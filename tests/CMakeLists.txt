find_package(GTest REQUIRED)

# Test code is compiled about as often as it is run, so it gets the cheapest useful optimisation.
add_compile_options($<$<CONFIG:Release>:-O1>)

foreach(part support planning service numerics hip_stand_in netlib cli)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
