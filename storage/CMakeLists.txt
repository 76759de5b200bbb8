pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(yaml-cpp CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cc)
list(FILTER sources EXCLUDE REGEX "/parquet/[^/]*$|/xxh3_target\\.cc$")
add_library(sluice_storage STATIC ${sources})
target_include_directories(sluice_storage SYSTEM PRIVATE ${SLUICE_BOOST_INCLUDE})
target_link_libraries(sluice_storage
  PUBLIC sluice_settings fmt::fmt nlohmann_json::nlohmann_json Threads::Threads
  PRIVATE PkgConfig::uring PkgConfig::zstd ZLIB::ZLIB ICU::uc yaml-cpp::yaml-cpp
          FastFloat::fast_float hwy::hwy hwy::hwy_contrib ${CMAKE_DL_LIBS})
target_precompile_headers(sluice_storage REUSE_FROM sluice_precompiled)

# A program that links sluice_parquet itself leaves on_demand.cc in the archive.
target_sources(sluice_storage PRIVATE parquet/on_demand.cc $<TARGET_OBJECTS:sluice_digest>)

option(SLUICE_PARQUET "Read and write Parquet, with Apache Arrow" ON)
if(SLUICE_PARQUET)
  # Arrow's own build, which is in the pyarrow package, or else any other.
  list(TRANSFORM CMAKE_PREFIX_PATH APPEND /lib/python3*/site-packages/pyarrow OUTPUT_VARIABLE patterns)
  file(GLOB pyarrow ${patterns} ${Python_SITEARCH}/pyarrow)
  find_path(SLUICE_ARROW_INCLUDE parquet/file_reader.h HINTS ${pyarrow} PATH_SUFFIXES include REQUIRED)
  set(arrow_folders ${SLUICE_ARROW_INCLUDE}/.. ${SLUICE_ARROW_INCLUDE}/../lib)
  find_library(SLUICE_ARROW NAMES libarrow.so.2400 arrow HINTS ${arrow_folders} REQUIRED)
  find_library(SLUICE_ARROW_PARQUET NAMES libparquet.so.2400 parquet HINTS ${arrow_folders} REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS parquet/*.cc)
  list(FILTER sources EXCLUDE REGEX "/(entry|on_demand)\\.cc$")
  add_library(sluice_parquet OBJECT ${sources})
  target_include_directories(sluice_parquet SYSTEM PRIVATE ${SLUICE_ARROW_INCLUDE})
  target_link_libraries(sluice_parquet PUBLIC sluice_settings fmt::fmt ${SLUICE_ARROW_PARQUET} ${SLUICE_ARROW})
  sluice_unity(sluice_parquet)
  sluice_add_module(parquet parquet/entry.cc ${SLUICE_ARROW})
endif()

# xxHash picks its vector code when it is compiled, so compile it once for each unit.
function(sluice_add_xxh3 function)
  add_library(sluice_${function} OBJECT format/xxh3_target.cc)
  target_compile_definitions(sluice_${function} PRIVATE SLUICE_XXH3_FUNCTION=${function})
  target_compile_options(sluice_${function} PRIVATE ${ARGN})
  target_include_directories(sluice_${function} SYSTEM PRIVATE ${SLUICE_XXHASH_INCLUDE})
  target_sources(sluice_storage PRIVATE $<TARGET_OBJECTS:sluice_${function}>)
endfunction()
sluice_add_xxh3(Xxh3Baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  sluice_add_xxh3(Xxh3Avx2 -mavx2)
  sluice_add_xxh3(Xxh3Avx512 -mavx512f)
endif()

sluice_unity(sluice_storage decoders on_demand)
