#include "engine/train/best_vectors.h"

#include "storage/format/block_stream.h"

namespace sluice {

void BestVectors::Replace(const VectorSource& write, const RunProgress& progress,
                          RunVectors& kept) {
  if (saved()) {
    kept.emplace(kind_, SaveVectors(job_.resources, job_.options().out, kind_,
                                    progress.epochs.size() + 1, dim_, write));
  } else {
    file_ = ScratchVectors(job_.resources, write);
  }
}

void BestVectors::Replace(std::unique_ptr<BlockFile> scratch, const RunProgress& progress,
                          RunVectors& kept) {
  const auto copy = [&](BlockFileWriter& writer) {
    CopyBytes(*StreamOf(job_.resources.memory, *scratch, MiB(1)), scratch->bytes(), writer);
  };
  if (saved()) {
    Replace(copy, progress, kept);
  } else {
    file_ = std::move(scratch);
  }
}

const BlockFile& BestVectors::Share(const RunProgress& progress) {
  if (saved() && job_.is_root())
    file_ = progress.vectors.at(std::string(kind_)).Open(job_.resources, job_.options().out);
  ShareVectors(job_.resources, job_.ranks.all(), file_);
  return *file_;
}

}  // namespace sluice
