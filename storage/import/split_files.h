#pragma once

#include <array>
#include <memory>

#include "storage/format/block_stream.h"
#include "storage/import/state.h"

namespace sluice {

// Writes the splits' lists. It takes nodes in ascending order. An empty split gets no file.
class SplitFiles {
 public:
  static uint64_t Footprint() { return kNoSplit * BlockFileWriter::Footprint(kLeastStreamBuffer); }

  explicit SplitFiles(const ImportJob& job) : job_(job) {}

  void Add(NodeId node, size_t split) {
    if (split == kNoSplit) return;
    if (!writers_[split]) {
      writers_[split] = std::make_unique<BlockFileWriter>(
          job_.resources, ColumnPath(job_.folder, Name(static_cast<Split>(split))),
          kLeastStreamBuffer);
    }
    AppendIds(*writers_[split], job_.state.manifest.id_bytes, {&node, 1});
  }

  void Finish() {
    Manifest& manifest = job_.state.manifest;
    const std::array counts = {&manifest.info.train, &manifest.info.valid, &manifest.info.test};
    for (size_t split = 0; split < writers_.size(); ++split) {
      if (!writers_[split]) continue;
      *counts[split] = writers_[split]->bytes() / manifest.id_bytes;
      manifest.columns[std::string(Name(static_cast<Split>(split)))] = writers_[split]->Finish();
    }
  }

 private:
  const ImportJob& job_;
  std::array<std::unique_ptr<BlockFileWriter>, kNoSplit> writers_;
};

}  // namespace sluice
