# The sources that include LibTorch, apart, so that its headers and flags reach no others.
add_library(sluice_torch OBJECT nn/blas.cc nn/learner.cc)
target_link_libraries(sluice_torch PRIVATE sluice_storage torch OpenMP::OpenMP_CXX)

add_library(sluice STATIC
  doctor.cc
  engine.cc
  infer/layerwise.cc
  infer/neighbour_sums.cc
  infer/output.cc
  infer/predict.cc
  kernels/aggregate.cc
  kernels/dense.cc
  kernels/layer.cc
  kernels/pull.cc
  nn/forward.cc
  nn/parameters.cc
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
  pipeline/loader.cc
  pipeline/plan.cc
  pipeline/producer.cc
  pipeline/resident_rows.cc
  pipeline/row_pass.cc
  sample/bounds.cc
  sample/draw.cc
  sample/sampler.cc
  train/options.cc
  train/run_folder.cc
  train/run_json.cc
  train/tensor_file.cc
  train/trainer.cc
  $<TARGET_OBJECTS:sluice_torch>
)
add_library(Sluice::sluice ALIAS sluice)
target_compile_features(sluice PUBLIC cxx_std_20)
target_include_directories(sluice PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(sluice SYSTEM PRIVATE ${SLUICE_METIS_INCLUDE})
target_link_libraries(sluice PRIVATE
  sluice_storage hwy::hwy ${SLUICE_METIS} ${CMAKE_DL_LIBS}
  $<LINK_ONLY:torch> $<LINK_ONLY:OpenMP::OpenMP_CXX>)
set_source_files_properties(engine.cc PROPERTIES
  COMPILE_DEFINITIONS SLUICE_VERSION="${PROJECT_VERSION}")
