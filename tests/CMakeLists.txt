find_package(GTest CONFIG REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(sluice_test_support STATIC ${support_sources})
target_link_libraries(sluice_test_support PUBLIC sluice_storage GTest::gmock)

# Tests compile faster without optimisation; what they test is optimised.
# With -fPIC, programs can use the header that is precompiled here.
target_compile_options(sluice_test_support PUBLIC -O1 -fPIC)
target_precompile_headers(sluice_test_support PRIVATE <gmock/gmock.h> ${sluice_common_headers})
sluice_unity(sluice_test_support)

# One program for each folder, of every source under it.
function(sluice_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/fuzz/(fuzzer|.*_target)\\.cc$")
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE sluice_test_support GTest::gmock_main ${ARGN})
  # These link the library's archives, which no module can call, so they link Parquet's code too.
  target_link_libraries(${folder}_tests PRIVATE $<TARGET_NAME_IF_EXISTS:sluice_parquet>)
  target_precompile_headers(${folder}_tests REUSE_FROM sluice_test_support)
  sluice_unity(${folder}_tests)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
endfunction()

sluice_add_tests(engine sluice_engine torch hwy::hwy $<LINK_ONLY:OpenMP::OpenMP_CXX>)
sluice_add_tests(storage ZLIB::ZLIB -Wl,--wrap=pread,--wrap=pwrite)

add_library(sluice_fuzz_targets STATIC
  fuzz/calls_target.cc fuzz/inputs_target.cc fuzz/stored_target.cc)
target_link_libraries(sluice_fuzz_targets PUBLIC sluice_engine sluice_test_support PRIVATE ZLIB::ZLIB)
target_compile_definitions(sluice_fuzz_targets PUBLIC SLUICE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_precompile_headers(sluice_fuzz_targets REUSE_FROM sluice_test_support)
sluice_unity(sluice_fuzz_targets)
sluice_add_tests(fuzz sluice_fuzz_targets)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(sluice_fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
  target_link_libraries(sluice_fuzzer PRIVATE sluice_fuzz_targets sluice_parquet -fsanitize=fuzzer)
endif()

# The engine's tests with the GPU back end, for a machine whose only LibTorch is this Python's.
set(SLUICE_KIT_PYTHON "" CACHE FILEPATH "The Python whose PyTorch the GPU kit is built against")
if(SLUICE_CUDA AND SLUICE_KIT_PYTHON)
  execute_process(OUTPUT_VARIABLE torch COMMAND_ERROR_IS_FATAL ANY COMMAND ${SLUICE_KIT_PYTHON} -c
    "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0], end='')")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS engine/*.cc)
  add_executable(gpu_tests EXCLUDE_FROM_ALL ${sources})
  target_include_directories(gpu_tests SYSTEM BEFORE PRIVATE
    ${torch}/include ${torch}/include/torch/csrc/api/include)
  target_link_libraries(gpu_tests PRIVATE sluice_cuda sluice_engine sluice_test_support GTest::gmock_main
    hwy::hwy $<LINK_ONLY:OpenMP::OpenMP_CXX> ${torch}/lib/libtorch_cpu.so ${torch}/lib/libc10.so)
  target_link_options(gpu_tests PRIVATE LINKER:--allow-shlib-undefined)
  target_precompile_headers(gpu_tests REUSE_FROM sluice_test_support)
  sluice_unity(gpu_tests)
endif()
