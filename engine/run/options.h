#pragma once

#include <cstdint>
#include <span>

#include "sluice/dataset.h"
#include "sluice/train.h"
#include "storage/base/keyed_random.h"

namespace sluice {

// These throw kUsage, naming the flag.
void CheckOptions(const TrainOptions& options);
void CheckFanout(std::span<const int> fanout);
void CheckBatchSize(uint32_t batch_size);
void CheckRunFlags(uint32_t epochs, double checkpoint_seconds, const std::filesystem::path& out,
                   bool resume, bool force);

// "<flag> is <value>, but must be <rule>".
void CheckFlag(bool ok, std::string_view flag, double value, std::string_view rule);
void CheckRange(std::string_view flag, double value, double least, double most);
void RefuseIf(bool wrong, std::string_view why);

// Replaces each kAuto but the metric's by what it stands for on this data set, makes the paths
// absolute, and throws if the data set does not suit the options.
TrainOptions ResolveDefaults(TrainOptions options, const std::filesystem::path& folder,
                             const DatasetInfo& info);

// The metrics that suit `labels`. Metric::kAuto stands for the first, unless a class is rare.
std::span<const Metric> MetricsFor(LabelKind labels);
// Never kAuto. Throws kUsage if `wanted` does not suit `labels`.
Metric ChooseMetric(Metric wanted, LabelKind labels);

// Every random choice of a run comes from its seed through one of these.
struct RunKeys {
  explicit RunKeys(uint64_t seed) : root(seed) {}

  RandomKey Weights() const { return root.With(0); }
  RandomKey Batches(uint64_t epoch) const { return root.With(1).With(epoch); }
  RandomKey Dropout(uint64_t epoch, uint64_t batch) const {
    return root.With(2).With(epoch).With(batch);
  }
  // The same in every epoch, so that scores differ only by the weights; and the same in `predict`.
  RandomKey Evaluation() const { return root.With(3); }
  RandomKey PartOrder(uint64_t epoch) const { return root.With(4).With(epoch); }
  RandomKey Table() const { return root.With(6); }
  RandomKey EdgeSplit() const { return root.With(7); }

  // The first part's are those of the whole graph, so one part trains as `exact` does.
  RunKeys ForPart(uint32_t part) const {
    return part == 0 ? *this : RunKeys(root.With(5).With(part).bits());
  }

  RandomKey root;
};

}  // namespace sluice
