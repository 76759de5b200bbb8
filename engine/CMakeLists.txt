# The sources that include LibTorch, apart, so that its headers and flags reach no others.
add_library(sluice_torch OBJECT device/torch_device.cc nn/blas.cc nn/objective.cc)
target_link_libraries(sluice_torch PRIVATE sluice_storage torch OpenMP::OpenMP_CXX)
# The prefix of the other libraries may have a LibTorch too.
target_include_directories(sluice_torch SYSTEM BEFORE PRIVATE ${TORCH_INCLUDE_DIRS})

file(GLOB convs CONFIGURE_DEPENDS nn/convs/*.cc)
add_library(sluice_engine STATIC
  advice.cc
  budget.cc
  device/collectives.cc
  device/cpu_device.cc
  device/devices.cc
  device/uploader.cc
  doctor.cc
  embed/alias.cc
  embed/embed.cc
  embed/embed_run.cc
  embed/in_order.cc
  embed/pair_buckets.cc
  embed/plan.cc
  embed/recipe.cc
  embed/sweep.cc
  embed/walk_graph.cc
  embed/walker.cc
  embed/walks.cc
  engine.cc
  host/carousel.cc
  host/neighbour_loader.cc
  host/predictor.cc
  host/row_pool.cc
  infer/from_vectors.cc
  infer/layerwise.cc
  infer/neighbour_sums.cc
  infer/open_run.cc
  infer/output.cc
  infer/pair_output.cc
  infer/predict.cc
  kernels/aggregate.cc
  kernels/dense.cc
  kernels/layer.cc
  kernels/pull.cc
  kernels/run_kernel.cc
  kernels/skip_gram.cc
  link/end_keys.cc
  link/fingerprints.cc
  link/held_out.cc
  link/link_scorer.cc
  link/link_splits.cc
  link/ranking.cc
  link/trained_links.cc
  nn/conv.cc
  nn/learner.cc
  nn/link_loss.cc
  nn/model.cc
  nn/parameters.cc
  nn/tape.cc
  nn/value.cc
  partition/assignment_file.cc
  partition/balance.cc
  partition/bisect.cc
  partition/cluster.cc
  partition/contract.cc
  partition/edge_partitioners.cc
  partition/edge_stream.cc
  partition/graph.cc
  partition/grem.cc
  partition/initial.cc
  partition/method.cc
  partition/multilevel.cc
  partition/partition.cc
  partition/quality.cc
  partition/rebalance.cc
  partition/refine.cc
  partition/spring.cc
  partition/stored_graph.cc
  partition/stream_clusters.cc
  pipeline/batch_queue.cc
  pipeline/column_slices.cc
  pipeline/kept_rows.cc
  pipeline/last_hop.cc
  pipeline/loader.cc
  pipeline/packed_window.cc
  pipeline/packer.cc
  pipeline/part_pager.cc
  pipeline/placed_batch.cc
  pipeline/plan.cc
  pipeline/producer.cc
  pipeline/push_producer.cc
  pipeline/rounds.cc
  pipeline/row_pass.cc
  pipeline/scratch_plan.cc
  pipeline/shared_cache.cc
  pipeline/slicer.cc
  pipeline/stored_sample.cc
  remote/batch_feed.cc
  remote/batch_order.cc
  remote/fetch_rows.cc
  remote/fetch_sums.cc
  remote/row_cache.cc
  remote/row_fetcher.cc
  remote/server_list.cc
  remote/servers.cc
  remote/shard_servers.cc
  remote/shard_streams.cc
  remote/wanted_rows.cc
  sample/bounds.cc
  sample/codec.cc
  sample/draw.cc
  sample/lists.cc
  sample/norms.cc
  sample/part_index.cc
  sample/rank_lists.cc
  sample/sampler.cc
  sample/subgraphs.cc
  serve/held_parts.cc
  serve/row_service.cc
  serve/row_store.cc
  serve/sample_service.cc
  serve/serve.cc
  serve/server_plan.cc
  serve/table_service.cc
  table/run_table.cc
  table/sharded_table.cc
  table/vectors.cc
  table/warm_start.cc
  train/agreement.cc
  train/averager.cc
  train/class_weights.cc
  train/curves.cc
  train/exact_strategy.cc
  train/history.cc
  train/label_scale.cc
  train/label_summary.cc
  train/learned_rows.cc
  train/link_part.cc
  train/model_advice.cc
  train/node_part.cc
  train/options.cc
  train/part_batches.cc
  train/part_optimisers.cc
  train/partition_plan.cc
  train/partition_strategy.cc
  train/push_pull_step.cc
  train/push_pull_strategy.cc
  train/run_folder.cc
  train/run_json.cc
  train/run_state.cc
  train/scorer.cc
  train/stopping_rule.cc
  train/table_part.cc
  train/tensor_file.cc
  train/traffic.cc
  train/trained_nodes.cc
  train/trainer.cc
  train/training_job.cc
  train/training_loop.cc
  train/warm_columns.cc
  train/warm_weights.cc
  job_files.cc
  usage.cc
  ${convs}
  $<TARGET_OBJECTS:sluice_torch>
)
target_include_directories(sluice_engine PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sluice_engine SYSTEM PRIVATE ${SLUICE_METIS_INCLUDE})
target_link_libraries(sluice_engine PRIVATE
  sluice_net hwy::hwy ${SLUICE_METIS} ${CMAKE_DL_LIBS}
  $<LINK_ONLY:torch> $<LINK_ONLY:OpenMP::OpenMP_CXX>)
# Loops that choose between two floats are vectorised only if no comparison may trap; and those
# that take roots, only if they need not set errno.
set_source_files_properties(kernels/run_kernel.cc PROPERTIES COMPILE_OPTIONS "-fno-trapping-math;-fno-math-errno")
# Threads update a table's rows with no locks, on purpose, as in word2vec.
if(CMAKE_CXX_FLAGS MATCHES sanitize=thread)
  set_source_files_properties(kernels/skip_gram.cc PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

if(SLUICE_CUDA)
  find_package(CUDAToolkit 12 REQUIRED)
  find_path(SLUICE_NCCL_INCLUDE nccl.h REQUIRED)
  find_library(SLUICE_NCCL NAMES nccl libnccl.so.2 REQUIRED)
  add_library(sluice_cuda_kernels OBJECT device/cuda/launch.cu)
  target_include_directories(sluice_cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
  # As on the CPU, a multiply and an add are not fused, so a row adds the same to a sum on either.
  target_compile_options(sluice_cuda_kernels PRIVATE --expt-relaxed-constexpr --fmad=false)
  set_target_properties(sluice_cuda_kernels PROPERTIES
    CUDA_STANDARD 20 CUDA_ARCHITECTURES "${SLUICE_CUDA_ARCHITECTURES}" CUDA_RUNTIME_LIBRARY Shared)
  target_sources(sluice_engine PRIVATE
    device/cuda/cuda_device.cc device/cuda/nccl.cc $<TARGET_OBJECTS:sluice_cuda_kernels>)
  set_source_files_properties(device/cuda/nccl.cc PROPERTIES INCLUDE_DIRECTORIES ${SLUICE_NCCL_INCLUDE})
  target_link_libraries(sluice_engine PRIVATE CUDA::cudart ${SLUICE_NCCL})
else()
  target_sources(sluice_engine PRIVATE device/no_cuda.cc)
endif()

# Highway includes each kernel again for each vector unit. METIS and CUDA define many names.
sluice_unity(sluice_engine ^kernels/ bisect cuda)
sluice_unity(sluice_torch)

# What hosts link. It is shared, so that they need to find none of the libraries that it uses.
add_library(sluice SHARED version.cc)
add_library(Sluice::sluice ALIAS sluice)
set_target_properties(sluice PROPERTIES SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${PROJECT_SOURCE_DIR}/cmake/exports.map)
target_compile_features(sluice PUBLIC cxx_std_20)
target_compile_definitions(sluice PRIVATE SLUICE_VERSION="${PROJECT_VERSION}")
target_include_directories(sluice PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(sluice PRIVATE $<LINK_LIBRARY:WHOLE_ARCHIVE,sluice_engine>)
# The loader finds what it needs by its own path; a host's linker need not.
target_link_options(sluice INTERFACE LINKER:--allow-shlib-undefined)
target_link_options(sluice PRIVATE
  LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map,-Bsymbolic-functions,--no-undefined)
