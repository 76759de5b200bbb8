#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "storage/dataset/schema.h"
#include "storage/format/block_file.h"

namespace sluice {

// Applies a schema's scaling to whole rows. A NaN becomes 0, which after standardising is the mean.
// Where some are missing, any other value that comes to 0 becomes -0, to tell the two apart.
void ScaleRows(const Schema& schema, uint32_t dim, std::span<float> rows);

// Writes the features of a data set, in node order. Standardising needs every row before it can
// store the first, so then the rows wait in scratch space.
class FeatureWriter {
 public:
  // The scaling is `schema`'s, and it receives the means and deviations. If `scalars` has an entry
  // for each column, only those are standardised that it marks and that hold more than 0 and 1.
  FeatureWriter(const Resources& resources, const Path& folder, const DatasetInfo& info,
                Schema& schema, std::vector<bool> scalars = {});

  // Appends whole rows, which it may change. `complete` promises that none holds a NaN.
  void Append(std::span<float> rows, bool complete = false);
  FileRecord Finish();

 private:
  // One column's sums. They are taken from its first value, so that a large mean costs no
  // precision.
  struct Moments {
    void Add(float value);

    double origin = 0;
    double sum = 0;
    double squares = 0;
    uint64_t count = 0;
    bool binary = true;
  };

  void Measure(std::span<const float> rows);
  void Standardise();
  void Store(std::span<const float> values);

  const Resources& resources_;
  uint32_t dim_;
  FeatureType type_;
  Schema& schema_;
  std::vector<bool> scalars_;
  size_t batch_rows_;
  uint64_t buffer_bytes_;
  BlockFileWriter writer_;
  std::unique_ptr<BlockFileWriter> waiting_;
  std::vector<Moments> moments_;
};

// How many rows of `dim` floats make a batch that stays in the cache.
inline size_t FeatureBatchRows(uint64_t dim) { return CeilDiv(16'384, std::max<uint64_t>(dim, 1)); }
// How many rows of features make a batch that has work for every thread.
size_t ParallelBatchRows(const Resources& resources, const DatasetInfo& info);

}  // namespace sluice
