// What a job used over its time, kept in its run for `sluice report`.
#pragma once

#include <optional>
#include <thread>

#include "sluice/train.h"
#include "storage/base/stopwatch.h"
#include "storage/resources.h"

namespace sluice {

// Samples the process from now on, ever less often, so that a job of any length has a few hundred.
class UsageLog {
 public:
  explicit UsageLog(uint64_t memory);

  // Writes usage.json, unless the job trained nothing. The run is whole without that file, so a
  // failure is only a notice.
  void Save(const Resources& resources, const TrainOptions& options, const TrainReport& report);
  void Save(const Resources& resources, const EmbedOptions& options, const EmbedReport& report);

 private:
  void Sample();
  void Write(const Resources& resources, const Path& run);

  Stopwatch watch_;
  Usage usage_;
  std::jthread sampler_;
};

std::optional<Usage> ReadUsage(FileSystem& fs, const Path& run);

}  // namespace sluice
