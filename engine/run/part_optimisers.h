#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "engine/nn/parameters.h"
#include "sluice/dataset.h"
#include "storage/resources.h"

namespace sluice {

inline constexpr std::string_view kFirstMomentPrefix = "adam.exp_avg.";
inline constexpr std::string_view kSecondMomentPrefix = "adam.exp_avg_sq.";

// Each part's momentum and steps, on disk between its turns; the Averager has the rest. A part has
// two files, for even and odd epochs. A checkpoint is written between any two epochs, so the one
// that is replaced is never needed again. Threads may use different parts at once.
class PartOptimisers {
 public:
  // The scratch space that the states take if there is no folder.
  static uint64_t ScratchBytes(const TensorList& tensors, uint32_t parts);

  // With no `folder`, states go to scratch space.
  PartOptimisers(const Resources& resources, Path folder);

  // Load and Save move a part's state after `epochs` whole epochs.
  void Load(uint32_t part, uint64_t epochs, OptimiserState& state) const;
  void Save(uint32_t part, uint64_t epochs, const OptimiserState& state) const;

 private:
  FileSystem& fs_;
  Path folder_;
  std::unique_ptr<File> scratch_;
};

// Checks every file that is there, and counts it in `report`.
void VerifyPartOptimisers(const Resources& resources, const Path& folder, const TensorList& tensors,
                          VerifyReport& report);

}  // namespace sluice
