# Chooses the GPU toolkit that compiles the HIP sources. After this file:
#
#   BLASD_GPU                              is cuda, hip or none.
#   BLASD_GPU_TARGETS                      says in words which cards the kernels are compiled for.
#   blasd_gpu_runtime                      lets plain C++ call that toolkit's runtime.
#   blasd_add_gpu_library(NAME SOURCE...)  makes a static library of kernels from .hip files.
#
# With none, the last three are not defined.

set(BLASD_GPU auto CACHE STRING "The GPU toolkit to build for: auto, cuda, hip or none")
set_property(CACHE BLASD_GPU PROPERTY STRINGS auto cuda hip none)
option(BLASD_ALL_GPUS "Compile for all the current cards that the toolkit knows, as a package needs")

# blasd_keep_known_targets(LANGUAGE FLAG TARGET...) sets `known_targets` to those that the compiler
# takes. In FLAG, @target@ stands for each.
function(blasd_keep_known_targets language flag)
  include(CheckSourceCompiles)
  set(CMAKE_REQUIRED_QUIET ON)
  set(known)
  foreach(target IN LISTS ARGN)
    string(CONFIGURE ${flag} CMAKE_REQUIRED_DEFINITIONS @ONLY)
    check_source_compiles(${language} "int main() {}" BLASD_KNOWS_${target})
    if(BLASD_KNOWS_${target})
      list(APPEND known ${target})
    else()
      message(STATUS "blasd: this toolkit cannot compile for ${target}")
    endif()
  endforeach()
  if(NOT known)
    message(FATAL_ERROR "The ${language} compiler takes none of these targets: ${ARGN}")
  endif()
  set(known_targets ${known} PARENT_SCOPE)
endfunction()

if(BLASD_GPU MATCHES "^(auto|cuda)$")
  find_program(BLASD_NVCC nvcc PATHS /usr/local/cuda/bin)
  execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_nvidia_card OUTPUT_QUIET ERROR_QUIET)
endif()

if(BLASD_GPU STREQUAL "auto")
  find_program(BLASD_HIPCONFIG hipconfig PATHS /opt/rocm/bin)
  # Where both toolkits are installed, the card decides. /dev/kfd is AMD's driver, which a Ryzen's
  # own graphics loads too, so NVIDIA's card goes first.
  if(BLASD_HIPCONFIG AND (NOT BLASD_NVCC OR (EXISTS /dev/kfd AND no_nvidia_card)))
    set(BLASD_GPU hip)
  elseif(BLASD_NVCC)
    set(BLASD_GPU cuda)
  else()
    set(BLASD_GPU none)
  endif()
endif()

if(BLASD_GPU STREQUAL "cuda")
  include(${CMAKE_CURRENT_LIST_DIR}/Cuda.cmake)
  message(STATUS "blasd: building for NVIDIA GPUs (${BLASD_GPU_TARGETS}) and the CPU")
elseif(BLASD_GPU STREQUAL "hip")
  include(${CMAKE_CURRENT_LIST_DIR}/Hip.cmake)
  message(STATUS "blasd: building for AMD GPUs (${BLASD_GPU_TARGETS}) and the CPU")
elseif(BLASD_GPU STREQUAL "none")
  message(STATUS "blasd: building for the CPU only, with no GPU toolkit")
else()
  message(FATAL_ERROR "BLASD_GPU is '${BLASD_GPU}'; it must be auto, cuda, hip or none")
endif()
