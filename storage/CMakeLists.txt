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
          FastFloat::fast_float hwy::hwy hwy::hwy_contrib)

option(SLUICE_PARQUET "Read and write Parquet, with Apache Arrow" ON)
if(SLUICE_PARQUET)
  find_package(Parquet CONFIG REQUIRED)
  target_sources(sluice_storage PRIVATE
    parquet/arrow_bridge.cc
    parquet/column.cc
    parquet/derived_columns.cc
    parquet/layout.cc
    parquet/page_sizes.cc
    parquet/parquet_results.cc
    parquet/parquet_table.cc
    parquet/row_writer.cc
    parquet/spilled_column.cc)
  target_link_libraries(sluice_storage PRIVATE Parquet::parquet_shared)
else()
  target_sources(sluice_storage PRIVATE parquet/no_parquet.cc)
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

sluice_unity(sluice_storage decoders)
