#include "storage/format/stored_dataset.h"

#include <algorithm>

namespace sluice {

StoredDataset::StoredDataset(const Resources& resources, const Path& folder)
    : folder_(folder), manifest_(ReadManifest(resources.fs, folder)) {
  for (const auto& [name, record] : manifest_.files) {
    files_[name] = BlockFile::Open(resources, folder / name, record);
  }
}

void StoredDataset::SubstituteFeatures(std::unique_ptr<BlockFile> features, uint32_t dim) {
  manifest_.info.feature_dim = dim;
  manifest_.info.feature_type = FeatureType::kF32;
  manifest_.files[std::string(kFeaturesFile)] = {.bytes = features->bytes()};
  files_[std::string(kFeaturesFile)] = std::move(features);
}

uint64_t StoredDataset::largest_file_bytes() const {
  uint64_t largest = 0;
  for (const auto& [name, file] : files_) largest = std::max(largest, file->bytes());
  return largest;
}

}  // namespace sluice
