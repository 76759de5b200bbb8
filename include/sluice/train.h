// Training a model, and the run folder that holds the result.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/runtime.h"

namespace sluice {

// A fan-out that takes every neighbour.
inline constexpr int kAllNeighbours = -1;

enum class ModelKind { kSage };  // GraphSAGE with mean aggregation, as PyG's SAGEConv.

enum class Precision {
  kFp32,
  kBf16,  // Features and the operands of products are rounded to bf16. Sums and weights are fp32.
};

std::string_view Name(ModelKind kind);
std::string_view Name(Precision precision);

struct ModelOptions {
  ModelKind kind = ModelKind::kSage;
  std::vector<int> fanout = {10, 10, 10};  // From the seeds outwards. One layer for each hop.
  uint32_t hidden = 256;
  double dropout = 0.5;  // Between layers.
};

struct TrainOptions {
  ModelOptions model;
  uint32_t epochs = 10;
  uint32_t batch_size = 1024;
  double lr = 0.003;        // Adam's.
  double weight_decay = 0;  // Added to the gradient, as in torch.optim.Adam.
  Precision precision = Precision::kFp32;
  uint32_t patience =
      0;  // Stop after this many epochs without a better validation score; 0: never.
  uint64_t seed = 0;

  std::filesystem::path out;        // The run folder. If empty, nothing is saved.
  double checkpoint_seconds = 300;  // Between checkpoints within an epoch.
  // Continue the run in `out`, or start it if there is none. `epochs` and `patience` may change;
  // the other options above `out`, and the data set's contents, must be as they were.
  bool resume = false;
  bool force = false;    // Replace the run in `out`.
  bool dry_run = false;  // Fill only the report's `plan`.
};

struct EpochReport {
  double seconds = 0;           // Sampling, reading and compute; not evaluation.
  double loss = 0;              // The mean over the labelled training nodes.
  std::optional<double> valid;  // None without labelled validation nodes.
};

// How a job divides its budget. It affects the speed and never the result.
struct Plan {
  uint64_t minimum_memory = 0;  // The smallest budget that would do.
  uint64_t batches = 0;         // In an epoch, or in the prediction.
  uint64_t batch_bytes = 0;     // At most, for one batch that is ready to compute on.
  uint64_t window_batches = 0;  // At least this many fit in one window.
  uint64_t passes = 0;          // Over the features, in an epoch, if every window is full.
  bool features_fit = false;    // They are read once and kept, so there are no passes.
  bool dataset_fits = false;    // So is everything else.
  uint64_t scratch_bytes = 0;
};

// What a job did. Loading runs beside compute, so the times can add up to more than the wall time.
struct Profile {
  double sampling_seconds = 0;
  double disk_wait_seconds = 0;
  double gather_seconds = 0;  // Verifying feature rows and adding them up.
  double compute_seconds = 0;
  double starved_seconds = 0;  // Compute had no batch.
  double evaluation_seconds = 0;
  double checkpoint_seconds = 0;

  IoBackend io = IoBackend::kAuto;  // The one that was used.
  uint64_t bytes_read = 0;
  uint64_t reads = 0;
  uint64_t cached_bytes = 0;  // Served from memory instead.
  uint64_t evictions = 0;
  uint64_t windows = 0;
  uint64_t largest_window = 0;  // In batches.
  // Each window gets its feature rows in one of three ways.
  uint64_t sequential_windows = 0;  // Most of the file was read.
  uint64_t scattered_windows = 0;   // Only the blocks around the wanted rows were.
  uint64_t cached_windows = 0;      // Nothing was.
  uint64_t rows_per_batch = 0;     // Distinct input rows: the median over an epoch's first batches.
  uint64_t peak_engine_bytes = 0;  // Of what the engine allocated.
};

struct TrainReport {
  std::vector<EpochReport> epochs;  // Those before a resume too.
  std::string metric;               // What `valid` and `test` measure: "accuracy".
  uint32_t best_epoch = 0;          // From 1. The last, without validation nodes.
  std::optional<double> test;       // With the best epoch's weights.
  std::string weights_digest;       // After the last step.
  uint64_t resumed_at_step = 0;
  Plan plan;
  Profile profile;  // Of this call. The window counters and the first five times omit evaluation.
};

struct RunInfo {
  TrainOptions options;
  std::filesystem::path dataset;
  uint32_t feature_dim = 0;
  uint32_t classes = 0;
  uint64_t parameters = 0;
  uint64_t steps = 0;
  bool finished = false;
  TrainReport report;  // So far, without `plan` and `profile`.
};

}  // namespace sluice
