pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_package(ICU REQUIRED COMPONENTS uc)
find_package(yaml-cpp CONFIG REQUIRED)

add_library(sluice_storage STATIC
  base/cgroups.cc
  base/code_pages.cc
  base/machine.cc
  base/monitor.cc
  base/mounts.cc
  base/names.cc
  base/thread_pool.cc
  format/block_file.cc
  format/block_stream.cc
  format/checksum.cc
  format/float_codec.cc
  format/manifest.cc
  format/own_files.cc
  format/schema.cc
  format/sealed_json.cc
  format/stored_dataset.cc
  format/verify.cc
  ids/find_node.cc
  ids/id_dictionary.cc
  ids/id_lookup.cc
  ids/id_mapper.cc
  ids/id_runs.cc
  ids/id_table.cc
  ids/ranks.cc
  ids/sides.cc
  ids/stored_ids.cc
  import/adapt_features.cc
  import/check_ends.cc
  import/class_names.cc
  import/edge_columns.cc
  import/edge_ends.cc
  import/estimate.cc
  import/feature_writer.cc
  import/generate.cc
  import/graphbolt_layout.cc
  import/id_cells.cc
  import/import.cc
  import/import_arrays.cc
  import/journal.cc
  import/keyed_table.cc
  import/label_copies.cc
  import/node_columns.cc
  import/node_list.cc
  import/ogb_layout.cc
  import/origins.cc
  import/plan.cc
  import/read_edges.cc
  import/read_features.cc
  import/read_labels.cc
  import/read_splits.cc
  import/reading.cc
  import/shards.cc
  import/space.cc
  import/spool.cc
  import/topology.cc
  import/values.cc
  import/vocabulary.cc
  import/write_edges.cc
  import/write_features.cc
  import/write_labels.cc
  import/write_splits.cc
  input/adjacency_list.cc
  input/cell.cc
  input/column_names.cc
  input/data_check.cc
  input/decoders.cc
  input/delimited_table.cc
  input/dialect.cc
  input/folder_columns.cc
  input/foreign_formats.cc
  input/header_row.cc
  input/input.cc
  input/matrix_market.cc
  input/metis.cc
  input/npy_array.cc
  input/npy_header.cc
  input/npy_table.cc
  input/open_table.cc
  input/record_splitter.cc
  input/source.cc
  input/sparse_matrix.cc
  input/table.cc
  input/text_sample.cc
  input/text_window.cc
  input/unicode.cc
  input/zip.cc
  io/byte_stream.cc
  io/file_system.cc
  io/local_file_system.cc
  io/mapped_read.cc
  io/paths.cc
  io/publish.cc
  io/reader.cc
  io/scratch.cc
  io/threaded_reader.cc
  io/uring_reader.cc
  memory/buffer_manager.cc
  output/job_files.cc
  output/npy_results.cc
  output/result_file.cc
  output/text_results.cc
  parts/rewrite.cc
  parts/stored_parts.cc
  scan/block_set.cc
  scan/checksum_pages.cc
  scan/disk_probe.cc
  scan/gather.cc
  scan/scanner.cc
  shards/cut.cc
  shards/hashed_lists.cc
  shards/shard_map.cc
  sort/external_sorter.cc
  sort/key_sort.cc
  sort/run_set.cc
  sort/scatter.cc
  table/lease.cc
  table/local_table.cc
  table/table_file.cc
  table/table_shape.cc
)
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
