// The paths that each kind of job reads and writes, for CheckJobFiles. An option that names a path
// belongs here.
#pragma once

#include "sluice/cluster.h"
#include "sluice/dataset.h"
#include "sluice/embed.h"
#include "sluice/partition.h"
#include "sluice/predict.h"
#include "sluice/train.h"
#include "storage/output/job_files.h"

namespace sluice {

// `dataset` is the output. An import keeps its work in `scratch`.
JobFiles FilesOf(const Path& dataset, const ImportOptions& options, const Path& scratch);
JobFiles FilesOf(const Path& dataset, const GenerateOptions& options);

// `dataset` is an input.
JobFiles FilesOf(const Path& dataset, const PartitionOptions& options);
JobFiles FilesOf(const Path& dataset, const TrainOptions& options);
JobFiles FilesOf(const Path& dataset, const EmbedOptions& options);
JobFiles FilesOf(const Path& dataset, const ShardOptions& options);
JobFiles FilesOf(const Path& dataset, const ServeOptions& options);

JobFiles FilesOf(const Path& run, const PredictOptions& options);

}  // namespace sluice
