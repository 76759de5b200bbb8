find_package(GTest CONFIG REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(sluice_test_support STATIC ${support_sources})
target_link_libraries(sluice_test_support PUBLIC sluice_storage GTest::gmock)

# One program for each folder, of every source under it.
function(sluice_add_tests folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc)
  add_executable(${folder}_tests ${sources})
  target_link_libraries(${folder}_tests PRIVATE sluice_test_support GTest::gmock_main ${ARGN})
  # Tests compile faster without optimisation; what they test is optimised.
  target_compile_options(${folder}_tests PRIVATE -O1)
  gtest_discover_tests(${folder}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES TIMEOUT 600)
endfunction()

sluice_add_tests(engine sluice torch hwy::hwy OpenMP::OpenMP_CXX)
sluice_add_tests(storage ZLIB::ZLIB)
