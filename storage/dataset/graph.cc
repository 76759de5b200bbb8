#include "storage/dataset/graph.h"

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {

Graph::Graph(const Resources& resources, const Path& folder, Portion enough)
    : folder_(folder), manifest_(ReadManifest(resources.fs, folder)) {
  if (info().portion != Portion::kWhole && info().portion != enough) {
    Fail(ErrorKind::kInput, "{}: holds {}", folder.string(),
         info().portion == Portion::kGraph
             ? "no features; give `train` its --feature-servers or --batch-servers, also on a "
               "resume, or name the whole data set (for `predict`, with --dataset)"
             : "only a shard of the features, so it is for `serve --role features`; give this "
               "command the whole data set");
  }
  for (const auto& [name, record] : manifest_.files) {
    files_[name] = BlockFile::Open(resources, folder / name, record);
  }
}

void Graph::SubstituteFeatures(std::unique_ptr<BlockFile> features, uint32_t dim,
                               FeatureType type) {
  manifest_.info.feature_dim = dim;
  manifest_.info.feature_type = type;
  manifest_.files[std::string(kFeaturesFile)] = {.bytes = features->bytes()};
  files_[std::string(kFeaturesFile)] = std::move(features);
}

void Graph::DropFeatures() {
  manifest_.info.feature_dim = 0;
  Forget(kFeaturesFile);
}

void Graph::Forget(std::string_view name) {
  manifest_.files.erase(std::string(name));
  files_.erase(std::string(name));
}

void Graph::SubstituteEdges(const Manifest& manifest, BlockFiles files) {
  manifest_.info.edges = manifest.info.edges;
  manifest_.info.max_degree = manifest.info.max_degree;
  manifest_.degree_histogram = manifest.degree_histogram;
  Forget(kWeightsFile);
  Forget(kRelationsFile);
  for (auto& [name, file] : files) {
    manifest_.files[name] = {.bytes = file->bytes()};
    files_[name] = std::move(file);
  }
}

uint64_t Graph::largest_file_bytes() const {
  uint64_t largest = 0;
  for (const auto& [name, file] : files_) largest = std::max(largest, file->bytes());
  return largest;
}

}  // namespace sluice
