#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "storage/dataset/manifest.h"
#include "storage/format/block_file.h"
#include "storage/resources.h"

namespace sluice {

// A published data set with its files open. It is only read, so any number may share a folder.
class Graph {
 public:
  // Throws kInput unless the folder is whole or the portion that is `enough`.
  Graph(const Resources& resources, const Path& folder, Portion enough = Portion::kWhole);

  const Path& folder() const { return folder_; }
  const Manifest& manifest() const { return manifest_; }
  const DatasetInfo& info() const { return manifest_.info; }

  // `name` is one of manifest().files.
  const BlockFile& file(std::string_view name) const { return *files_.at(std::string(name)); }
  uint64_t largest_file_bytes() const;

  // From now on this object, though not its folder, has the `dim` columns in `features`.
  void SubstituteFeatures(std::unique_ptr<BlockFile> features, uint32_t dim,
                          FeatureType type = FeatureType::kF32);

  // Likewise it has no features, or no labels; or the edges in `files`, as `manifest` counts them.
  void DropFeatures();
  void DropLabels() { manifest_.info.label_kind = LabelKind::kNone; }
  void SubstituteEdges(const Manifest& manifest, BlockFiles files);

 private:
  void Forget(std::string_view name);

  Path folder_;
  Manifest manifest_;
  BlockFiles files_;
};

}  // namespace sluice
