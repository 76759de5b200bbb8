if(NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
set(CMAKE_CUDA_ARCHITECTURES ${SLUICE_CUDA_ARCHITECTURES})
enable_language(CUDA)
find_package(CUDAToolkit 12 REQUIRED GLOBAL)
find_path(SLUICE_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_ROOT}/include REQUIRED)
find_library(SLUICE_NCCL NAMES nccl libnccl.so.2 HINTS ${CUDAToolkit_ROOT}/lib REQUIRED)

add_library(sluice_cuda OBJECT cuda_device.cc graph.cc launch.cu nccl.cc products.cc)
target_include_directories(sluice_cuda PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sluice_cuda SYSTEM PRIVATE ${SLUICE_NCCL_INCLUDE})
# As on the CPU, a multiply and an add are not fused, so a row adds the same to a sum on either.
target_compile_options(sluice_cuda PRIVATE
  "$<IF:$<COMPILE_LANGUAGE:CUDA>,--expt-relaxed-constexpr;--fmad=false,${sluice_compile_options}>")
set_target_properties(sluice_cuda PROPERTIES CUDA_STANDARD 20)
target_link_libraries(sluice_cuda PUBLIC fmt::fmt CUDA::cudart CUDA::cublas ${SLUICE_NCCL})

sluice_add_module(cuda entry.cc ${CUDA_cublas_LIBRARY} ${SLUICE_NCCL})
set_target_properties(sluice_cuda_module PROPERTIES LINKER_LANGUAGE CXX)
