# Chooses the GPU toolkit that compiles the HIP sources. After this file:
#
#   BLASD_GPU                              is cuda, hip or none.
#   blasd_gpu_runtime                      lets plain C++ call that toolkit's runtime.
#   blasd_add_gpu_library(NAME SOURCE...)  makes a static library of kernels from .hip files.
#
# With none, the last two are not defined.

set(BLASD_GPU auto CACHE STRING "The GPU toolkit to build for: auto, cuda, hip or none")
set_property(CACHE BLASD_GPU PROPERTY STRINGS auto cuda hip none)

if(BLASD_GPU MATCHES "^(auto|cuda)$")
  find_program(BLASD_NVCC nvcc PATHS /usr/local/cuda/bin)
endif()

if(BLASD_GPU STREQUAL "auto")
  find_program(BLASD_HIPCONFIG hipconfig PATHS /opt/rocm/bin)
  # /dev/kfd is AMD's compute driver: where both toolkits are installed, the card decides.
  if(BLASD_HIPCONFIG AND (EXISTS /dev/kfd OR NOT BLASD_NVCC))
    set(BLASD_GPU hip)
  elseif(BLASD_NVCC)
    set(BLASD_GPU cuda)
  else()
    set(BLASD_GPU none)
  endif()
endif()

if(BLASD_GPU STREQUAL "cuda")
  include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
  message(STATUS "blasd: building for NVIDIA GPUs (${CMAKE_CUDA_ARCHITECTURES}) and the CPU")
elseif(BLASD_GPU STREQUAL "hip")
  include(${CMAKE_CURRENT_LIST_DIR}/Hip.cmake)
  message(STATUS "blasd: building for AMD GPUs (${CMAKE_HIP_ARCHITECTURES}) and the CPU")
elseif(BLASD_GPU STREQUAL "none")
  message(STATUS "blasd: building for the CPU only, with no GPU toolkit")
else()
  message(FATAL_ERROR "BLASD_GPU is '${BLASD_GPU}'; it must be auto, cuda, hip or none")
endif()
