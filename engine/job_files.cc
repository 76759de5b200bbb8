#include "engine/job_files.h"

#include "storage/format/publish.h"
#include "storage/input/cell.h"
#include "storage/output/npy_results.h"

namespace sluice {

// The files of OGB's and GraphBolt's layouts have no name that a data set has.
JobFiles FilesOf(const Path& dataset, const ImportOptions& options, const Path& scratch) {
  JobFiles job{.inputs = {options.labels, options.split, options.train, options.valid, options.test,
                          options.schema},
               .folder = {{dataset, FolderKind::kDataset, options.force}},
               .work_folder = ImportWorkFolder(scratch, dataset)};
  for (const std::vector<Path>* paths : {&options.edges, &options.features, &options.triples})
    job.inputs.insert(job.inputs.end(), paths->begin(), paths->end());
  return job;
}

JobFiles FilesOf(const Path& dataset, const GenerateOptions& options) {
  return {.folder = {{dataset, FolderKind::kDataset, options.force}}};
}

JobFiles FilesOf(const Path& dataset, const PartitionOptions& options) {
  return {.stored = {dataset},
          .inputs = {options.from},
          .outputs = {options.assignment},
          .folder = {{options.out, FolderKind::kDataset, options.force}}};
}

JobFiles FilesOf(const Path& dataset, const TrainOptions& options) {
  const LinkOptions& link = options.link;
  return {
      .stored = {dataset, options.init_from},
      .inputs = {link.valid, link.test, link.valid_negatives, link.test_negatives, link.candidates},
      .folder = {{options.out, FolderKind::kRun, options.force}}};
}

JobFiles FilesOf(const Path& dataset, const EmbedOptions& options) {
  return {.stored = {dataset, options.init_from},
          .folder = {{options.out, FolderKind::kRun, options.force}}};
}

JobFiles FilesOf(const Path& dataset, const ShardOptions& options) {
  return {.stored = {dataset}, .folder = {{options.out, FolderKind::kShards, options.force}}};
}

JobFiles FilesOf(const Path& dataset, const ServeOptions& options) {
  return {.stored = {dataset}, .outputs = {options.out}};
}

JobFiles FilesOf(const Path& run, const PredictOptions& options) {
  JobFiles job{.stored = {run, options.dataset},
               .inputs = {options.nodes, options.pairs, options.candidates},
               .outputs = {options.out}};
  if (Lower(options.out.extension().string()) == ".npy")
    job.outputs.push_back(IdsPathOf(options.out));
  return job;
}

}  // namespace sluice
