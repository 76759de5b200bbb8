find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(sluice_test_support STATIC ${support_sources})
target_link_libraries(sluice_test_support PUBLIC sluice_storage GTest::gmock)

sluice_unity(sluice_test_support)

# One program for each folder, of every source under it.
function(sluice_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/fuzz/(fuzzer|.*_target)\\.cc$")
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE sluice_test_support GTest::gmock_main ${ARGN})
  # Tests compile faster without optimisation; what they test is optimised.
  target_compile_options(${folder}_tests PRIVATE -O1)
  sluice_unity(${folder}_tests)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
endfunction()

sluice_add_tests(engine sluice_engine torch hwy::hwy OpenMP::OpenMP_CXX)
# The prefix of the other libraries may have a LibTorch too.
target_include_directories(engine_tests SYSTEM BEFORE PRIVATE ${TORCH_INCLUDE_DIRS})
sluice_add_tests(storage ZLIB::ZLIB -Wl,--wrap=pread,--wrap=pwrite)

add_library(sluice_fuzz_targets STATIC
  fuzz/calls_target.cc fuzz/inputs_target.cc fuzz/stored_target.cc)
target_link_libraries(sluice_fuzz_targets PUBLIC sluice_engine sluice_test_support PRIVATE ZLIB::ZLIB)
target_compile_definitions(sluice_fuzz_targets PUBLIC SLUICE_TESTS="${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_options(sluice_fuzz_targets PRIVATE -O1)
sluice_unity(sluice_fuzz_targets)
sluice_add_tests(fuzz sluice_fuzz_targets)
if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(sluice_fuzzer EXCLUDE_FROM_ALL fuzz/fuzzer.cc)
  target_link_libraries(sluice_fuzzer PRIVATE sluice_fuzz_targets -fsanitize=fuzzer)
endif()
