# Most of a source's time, in the compiler and in clang-tidy, goes to the headers that it shares with
# its neighbours. So the sources of a folder are compiled as one, and their private names must differ.
option(SLUICE_UNITY "Compile the sources of each folder together" ON)

# The headers that nearly every source includes are parsed once.
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/precompiled.cc CONTENT "")
add_library(sluice_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
target_link_libraries(sluice_precompiled PRIVATE sluice_settings fmt::fmt nlohmann_json::nlohmann_json)
set(sluice_common_headers <fmt/format.h> <fmt/ranges.h> <nlohmann/json.hpp> <algorithm> <chrono>
  <condition_variable> <deque> <filesystem> <functional> <future> <map> <mutex> <ranges> <set> <thread>
  <unordered_map>)
target_precompile_headers(sluice_precompiled PRIVATE ${sluice_common_headers})

# The arguments after the target are patterns for sources that stay by themselves.
function(sluice_unity target)
  get_target_property(sources ${target} SOURCES)
  foreach(pattern "^\\$<" ${ARGN})
    list(FILTER sources EXCLUDE REGEX ${pattern})
  endforeach()
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  # A relocatable unity source names no absolute path, so ccache can use it in another clone.
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${SLUICE_UNITY} UNITY_BUILD_MODE GROUP UNITY_BUILD_RELOCATABLE ON)
endfunction()
