find_package(hwy REQUIRED)

add_library(blasd_cpu_kernels cpu/group.cc cpu/kernels.cc cpu/maps.cc cpu/reductions.cc cpu/tiling.cc)
# Highway compiles each of these once for each instruction set, by including it again.
set_source_files_properties(cpu/maps.cc cpu/reductions.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(blasd_cpu_kernels PRIVATE -O3 -fno-math-errno -fno-trapping-math -fopenmp-simd)
target_link_libraries(blasd_cpu_kernels PUBLIC blasd_contract PRIVATE hwy::hwy)

if(NOT BLASD_GPU STREQUAL "none")
  blasd_add_gpu_library(blasd_gpu_kernels hip/kernels.hip)
  target_include_directories(blasd_gpu_kernels PRIVATE ${PROJECT_SOURCE_DIR}/contract/include)
endif()
