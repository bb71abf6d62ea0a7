add_executable(soak_client soak_client.cc)
target_link_libraries(soak_client PRIVATE blasd_client)

# Too short to judge host memory, but every answer is checked and the pool must end empty.
add_test(NAME soak
  COMMAND ${BLASD_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/soak.py $<TARGET_FILE_DIR:blasd>
          --seconds 2 --clients 4 --lease-timeout 4)
