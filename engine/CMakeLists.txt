# The sources that include LibTorch, apart, so that its headers and flags reach no others.
set(torch_sources device/blas.cc)
add_library(sluice_torch OBJECT ${torch_sources})
target_link_libraries(sluice_torch PRIVATE sluice_storage torch OpenMP::OpenMP_CXX)
# The prefix of the other libraries may have a LibTorch too.
target_include_directories(sluice_torch SYSTEM BEFORE PRIVATE ${TORCH_INCLUDE_DIRS})

file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc */*.cc nn/convs/*.cc)
list(REMOVE_ITEM sources ${torch_sources} device/no_cuda.cc version.cc)
add_library(sluice_engine STATIC ${sources} $<TARGET_OBJECTS:sluice_torch>)
target_include_directories(sluice_engine PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sluice_engine SYSTEM PRIVATE ${SLUICE_METIS_INCLUDE})
target_link_libraries(sluice_engine PRIVATE
  sluice_net hwy::hwy ${SLUICE_METIS} ${CMAKE_DL_LIBS}
  $<LINK_ONLY:torch> $<LINK_ONLY:OpenMP::OpenMP_CXX>)
# Loops that choose between two floats are vectorised only if no comparison may trap; and those
# that take roots, only if they need not set errno.
set_source_files_properties(kernels/run_kernel.cc PROPERTIES COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno")
# Threads update a table's rows with no locks, on purpose, as in word2vec.
if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  set_source_files_properties(kernels/skip_gram.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

if(SLUICE_CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  find_path(SLUICE_NCCL_INCLUDE nccl.h REQUIRED)
  find_library(SLUICE_NCCL NAMES nccl libnccl.so.2 REQUIRED)
  add_library(sluice_cuda_kernels OBJECT device/cuda/launch.cu)
  target_include_directories(sluice_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # As on the CPU, a multiply and an add are not fused, so a row adds the same to a sum on either.
  target_compile_options(sluice_cuda_kernels PRIVATE --expt-relaxed-constexpr --fmad=false)
  set_target_properties(sluice_cuda_kernels PROPERTIES
    CUDA_STANDARD 20 CUDA_ARCHITECTURES "${SLUICE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared)
  target_sources(sluice_engine PRIVATE
    device/cuda/cuda_device.cc device/cuda/graph.cc device/cuda/nccl.cc
    device/cuda/products.cc $<TARGET_OBJECTS:sluice_cuda_kernels>)
  set_source_files_properties(device/cuda/nccl.cc PROPERTIES INCLUDE_DIRECTORIES ${SLUICE_NCCL_INCLUDE})
  target_link_libraries(sluice_engine PRIVATE CUDA::cudart CUDA::cublas ${SLUICE_NCCL})
else()
  target_sources(sluice_engine PRIVATE device/no_cuda.cc)
endif()

# Highway includes each kernel again for each vector unit. METIS and CUDA define many names.
sluice_unity(sluice_engine ^kernels/ bisect cuda)

# What hosts link. It is shared, so that they need to find none of the libraries that it uses.
add_library(sluice SHARED version.cc)
add_library(Sluice::sluice ALIAS sluice)
set_target_properties(sluice PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_compile_features(sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_include_directories(sluice PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sluice PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sluice_engine>)
# The loader finds what it needs by its own path; a host's linker need not.
target_link_options(sluice INTERFACE LINKER:--allow-shlib-undefined)
target_link_options(sluice PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map,-Bsymbolic-functions,--no-undefined)
