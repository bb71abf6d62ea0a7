# The NVIDIA half of Gpu.cmake: nvcc compiles the HIP sources as CUDA.

if(NOT DEFINED CMAKE_CUDA_COMPILER AND NOT DEFINED ENV{CUDACXX})
  set(CMAKE_CUDA_COMPILER ${BLASD_NVCC})
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  if(no_nvidia_card)
    set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "CUDA architectures")
  else()
    set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "CUDA architectures")
  endif()
endif()

enable_language(CUDA)
# Debian 12's CMake predates CUDA 12: it lacks nvcc's flag for C++20, and its search for the toolkit
# trips over a library that NVIDIA has since dropped.
if(CMAKE_VERSION VERSION_LESS 3.25.2)
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
  add_library(CUDA::nvToolsExt INTERFACE IMPORTED)
endif()
find_package(CUDAToolkit 12 REQUIRED)

if(BLASD_ALL_GPUS)
  # A card runs the code of an earlier one with the same major number, so 80 also serves 86 and 89.
  # The last has PTX too, which the driver compiles for cards that come later.
  blasd_keep_known_targets(CUDA -gencode=arch=compute_@target@,code=sm_@target@ 75 80 90 100 120)
  list(POP_BACK known_targets newest)
  list(TRANSFORM known_targets APPEND -real)
  set(CMAKE_CUDA_ARCHITECTURES ${known_targets} ${newest})
endif()
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^([0-9]+[a-z]?).*" "sm_\\1" OUTPUT_VARIABLE targets)
list(TRANSFORM targets REPLACE "^native$" "the cards of the machine that built it")
list(JOIN targets ", " BLASD_GPU_TARGETS)

# Linked statically, the program also starts on a machine that has no toolkit.
add_library(blasd_gpu_runtime INTERFACE)
target_link_libraries(blasd_gpu_runtime INTERFACE $<BUILD_INTERFACE:CUDA::cudart_static> dl rt)
target_compile_definitions(blasd_gpu_runtime INTERFACE BLASD_GPU_CUDA)

function(blasd_add_gpu_library name)
  add_library(${name} STATIC ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CUDA SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/contract/include)
  target_link_libraries(${name} PUBLIC blasd_gpu_runtime)
  target_compile_options(${name} PRIVATE -O3 --expt-relaxed-constexpr --fmad=false -lineinfo)
endfunction()
