# This also builds by itself, against an installed Sluice:
#
#   cmake -S tools/examples -B examples -DCMAKE_PREFIX_PATH=PREFIX
cmake_minimum_required(VERSION 3.25...3.28)
project(SluiceExamples LANGUAGES CXX)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(NOT TARGET Sluice::sluice)
  find_package(Sluice 0.1 REQUIRED)
endif()

add_executable(sluice_embed_example embed.cc)
add_executable(sluice_service_example service.cc)
target_link_libraries(sluice_embed_example PRIVATE Sluice::sluice)
target_link_libraries(sluice_service_example PRIVATE Sluice::sluice)

if(NOT TARGET torch)
  find_package(Torch QUIET)
endif()
if(TARGET torch)
  add_executable(sluice_own_model_example own_model.cc)
  target_link_libraries(sluice_own_model_example PRIVATE Sluice::sluice torch)
endif()
