cmake_minimum_required(VERSION 3.28)
project(Sluice VERSION 0.1.0 LANGUAGES CXX)

option(SLUICE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL})
option(SLUICE_CUDA "Build the GPU back end, with CUDA and NCCL" OFF)
option(SLUICE_NATIVE "Compile the kernels for this processor only, which is quicker" OFF)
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
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  # pip names no prefix, so the libraries are sought beside its Python.
  if(SKBUILD)
    execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(sys.base_prefix, end='')"
      OUTPUT_VARIABLE python_prefix)
    list(APPEND CMAKE_PREFIX_PATH ${python_prefix})
  endif()
endif()
include(cmake/dependencies.cmake)

# What every target of ours is compiled with. Rounding is part of the answer, so the compiler
# may not fuse a multiply and an add on its own; the kernels ask for it where they want it.
add_library(sluice_settings INTERFACE)
target_include_directories(sluice_settings INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
set(sluice_compile_options -Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
target_compile_options(sluice_settings INTERFACE ${sluice_compile_options})

include(cmake/unity.cmake)
include(cmake/modules.cmake)
if(SLUICE_BUILD_TESTS)
  find_package(Torch CONFIG REQUIRED)  # The reference for the models, and for sluice/torch.h.
endif()
add_subdirectory(storage)
add_subdirectory(net)
add_subdirectory(engine)
add_subdirectory(tools)
include(cmake/install.cmake)
if(SLUICE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
