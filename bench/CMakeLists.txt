if(BLASD_GPU STREQUAL "none")
  add_custom_target(blasd_bench
    COMMAND ${CMAKE_COMMAND} -E echo "The benchmarks need a GPU, and this build found no toolkit."
    COMMAND ${CMAKE_COMMAND} -E false)
  return()
endif()

blasd_add_gpu_library(blasd_read_kernel read_kernel.hip)

add_executable(blasd_bench jobs.cc main.cc reference.cc rig.cc stopwatch.cc)
target_link_libraries(blasd_bench PRIVATE
  blasd_conformance blasd_daemon blasd_gpu_backend blasd_read_kernel absl::str_format)
if(TARGET CUDA::cublas)
  target_sources(blasd_bench PRIVATE cublas_peer.cc)
  target_link_libraries(blasd_bench PRIVATE CUDA::cublas)
else()
  target_sources(blasd_bench PRIVATE no_peer.cc)
endif()
