cmake_minimum_required(VERSION 3.28)
project(Sluice VERSION 0.1.0 LANGUAGES CXX)

option(SLUICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_PYTHON "Build the Python package, with nanobind" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_CUDA "Build the GPU back end, with CUDA, NCCL and a LibTorch that has CUDA" OFF)
# Later GPUs compile the last one's PTX when they first load it.
set(SLUICE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "The GPUs to compile kernels for")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE PATH "Where the library is installed, under the prefix")
endif()
include(GNUInstallDirs)

if(SLUICE_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  # pip names no prefix, so the libraries are sought beside its Python, and then in its PyTorch.
  if(SKBUILD)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')"
      OUTPUT_VARIABLE python_prefix)
    list(APPEND CMAKE_PREFIX_PATH ${python_prefix} ${Python_SITEARCH}/torch/share/cmake)
  endif()
endif()

if(SLUICE_CUDA)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  set(CMAKE_CUDA_ARCHITECTURES ${SLUICE_CUDA_ARCHITECTURES})
  enable_language(CUDA)
  # The C library is the C++ compiler's, even if nvcc comes from another environment.
  list(FILTER CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES EXCLUDE REGEX /sysroot/)
  # LibTorch's package would otherwise look for a GPU. It compiles nothing of ours.
  set(TORCH_CUDA_ARCH_LIST 8.0)
  set(cuda_flags "${CMAKE_CUDA_FLAGS}")
endif()
include(cmake/dependencies.cmake)
if(SLUICE_CUDA)
  set(CMAKE_CUDA_FLAGS "${cuda_flags}")
endif()

# What every target of ours is compiled with. Rounding is part of the answer, so the compiler
# may not fuse a multiply and an add on its own; the kernels ask for it where they want it.
add_library(sluice_settings INTERFACE)
target_include_directories(sluice_settings INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_compile_options(sluice_settings INTERFACE
  -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)

include(cmake/unity.cmake)
add_subdirectory(storage)
add_subdirectory(net)
add_subdirectory(engine)
add_subdirectory(tools)
include(cmake/install.cmake)
if(SLUICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
