# The AMD half of Gpu.cmake.

# With a card present (/dev/kfd is its driver), CMake asks it for its architecture.
if(NOT DEFINED CMAKE_HIP_ARCHITECTURES AND (BLASD_ALL_GPUS OR NOT EXISTS /dev/kfd))
  set(CMAKE_HIP_ARCHITECTURES gfx90a gfx1030 CACHE STRING "HIP architectures")
endif()

set(rocm /opt/rocm)
if(DEFINED ENV{ROCM_PATH})
  set(rocm $ENV{ROCM_PATH})
endif()
set(debian_lib /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE})

# AMD's own toolkit goes before the system's, which is older, unless another compiler was chosen.
if(EXISTS ${rocm}/llvm/bin/clang++ AND NOT DEFINED ENV{HIPCXX})
  set(CMAKE_HIP_COMPILER ${rocm}/llvm/bin/clang++ CACHE FILEPATH "HIP compiler")
endif()
if(CMAKE_HIP_COMPILER STREQUAL "${rocm}/llvm/bin/clang++")
  set(CMAKE_HIP_COMPILER_ROCM_ROOT ${rocm})
elseif(CMAKE_VERSION VERSION_LESS 3.28 AND EXISTS ${debian_lib}/cmake/hip-lang)
  # CMake before 3.28 looks for HIP only in ROCm's own layout, which Debian 12 does not follow. Give
  # it a folder of that shape that leads to Debian's files.
  set(CMAKE_HIP_COMPILER clang++-15 CACHE FILEPATH "HIP compiler")
  set(CMAKE_HIP_FLAGS "--rocm-path=/usr --rocm-device-lib-path=${debian_lib}/amdgcn/bitcode"
    CACHE STRING "Flags used by the HIP compiler")
  set(CMAKE_HIP_COMPILER_ROCM_ROOT ${PROJECT_BINARY_DIR}/rocm)
  file(CONFIGURE OUTPUT ${CMAKE_HIP_COMPILER_ROCM_ROOT}/lib/cmake/hip-lang/hip-lang-config.cmake
    CONTENT [[
set(amd_comgr_DIR @debian_lib@/cmake/amd_comgr)
include(@debian_lib@/cmake/hip-lang/hip-lang-config.cmake)
]] @ONLY)
endif()

enable_language(HIP)
# Each object carries its own finished device code, so the C++ compiler can go on linking programs.
set(CMAKE_HIP_LINKER_PREFERENCE_PROPAGATES OFF)
find_library(BLASD_HIP_LIBRARY amdhip64 HINTS ${CMAKE_HIP_COMPILER_ROCM_ROOT}/lib REQUIRED)
find_path(BLASD_HIP_INCLUDE_DIR hip/hip_runtime_api.h
  HINTS ${CMAKE_HIP_COMPILER_ROCM_ROOT}/include REQUIRED)

if(BLASD_ALL_GPUS)
  # Each card needs code of its own. docs/installing.md names them.
  blasd_keep_known_targets(HIP --offload-arch=@target@ gfx908 gfx90a gfx942 gfx950
    gfx1030 gfx1031 gfx1032 gfx1100 gfx1101 gfx1102 gfx1151 gfx1200 gfx1201)
  set(CMAKE_HIP_ARCHITECTURES ${known_targets})
endif()
list(JOIN CMAKE_HIP_ARCHITECTURES ", " BLASD_GPU_TARGETS)

add_library(blasd_gpu_runtime INTERFACE)
target_link_libraries(blasd_gpu_runtime INTERFACE ${BLASD_HIP_LIBRARY})
target_include_directories(blasd_gpu_runtime SYSTEM
  INTERFACE $<BUILD_INTERFACE:${BLASD_HIP_INCLUDE_DIR}>)
target_compile_definitions(blasd_gpu_runtime INTERFACE __HIP_PLATFORM_AMD__)

add_custom_target(kernel_resources
  COMMAND ${PROJECT_SOURCE_DIR}/tools/kernel_resources ${CMAKE_HIP_COMPILER}
          "$<GENEX_EVAL:$<TARGET_PROPERTY:kernel_resources,KERNEL_OBJECTS>>"
  COMMAND_EXPAND_LISTS USES_TERMINAL VERBATIM)

function(blasd_add_gpu_library name)
  add_library(${name} STATIC ${ARGN})
  set_source_files_properties(${ARGN} PROPERTIES LANGUAGE HIP SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(${name} PROPERTIES HIP_STANDARD 20 HIP_EXTENSIONS OFF)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/contract/include)
  target_link_libraries(${name} PUBLIC blasd_gpu_runtime)
  target_compile_options(${name} PRIVATE
    -O3 -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-gpu-flush-denormals-to-zero)
  # Otherwise the constants of every rare step are kept in registers throughout, and tiles spill.
  target_compile_options(${name} PRIVATE "SHELL:-mllvm -disable-machine-licm")
  add_dependencies(kernel_resources ${name})
  set_property(TARGET kernel_resources APPEND PROPERTY KERNEL_OBJECTS $<TARGET_OBJECTS:${name}>)
endfunction()
