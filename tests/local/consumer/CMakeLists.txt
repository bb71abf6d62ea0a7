# Somebody else's project, which has blasd's source and links one of its clients, CLIENT.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

set(root ${CMAKE_CURRENT_SOURCE_DIR}/../../..)
if(CLIENT STREQUAL "local")
  set(BLASD_LOCAL_CLIENT ON)
  set(BLASD_GRPC_CLIENT OFF)
endif()
add_subdirectory(${root} blasd)

# The program is the README's, changed for a local client as the README says.
file(READ ${root}/README.md readme)
string(REGEX MATCH "```cpp\n([^`]*)```" _ "${readme}")
set(program "${CMAKE_MATCH_1}")
if(CLIENT STREQUAL "local")
  string(REPLACE "blasd/client.h" "blasd/local.h" program "${program}")
  string(REPLACE "Client::Connect" "OpenLocalClient" program "${program}")
endif()
file(CONFIGURE OUTPUT main.cc CONTENT "@program@" @ONLY)
add_executable(consumer ${CMAKE_CURRENT_BINARY_DIR}/main.cc)
target_link_libraries(consumer PRIVATE blasd::${CLIENT})
