// What a job plans to take, and what it took.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "sluice/runtime.h"

namespace sluice {

// How a job divides its budget. It affects the speed and never the result.
struct Plan {
  uint64_t minimum_memory = 0;  // The smallest budget that would do, in bytes.
  uint64_t batches = 0;         // The batches in an epoch, or in the prediction.
  uint64_t batch_bytes = 0;     // An upper bound on one batch that is ready to compute on.
  uint64_t window_batches = 0;  // At least this many batches fit in one window.
  uint64_t passes = 0;        // The passes over the features in an epoch, if every window is full.
  bool features_fit = false;  // The features are read once and kept, so there are no passes.
  bool dataset_fits = false;  // The rest of the data set is kept too.
  uint64_t scratch_bytes = 0;

  // The smallest budget of a device, in bytes. 0 for a CPU that has none of its own.
  uint64_t minimum_device_memory = 0;
  uint64_t device_rows = 0;  // Feature rows that stay on each device; or those of the largest part.
  bool device_samples = false;  // The devices sample, and the windows are in their memory.
  bool device_lists = false;    // They also keep the lists of neighbours, which they else page.
  uint32_t parts = 0;           // The parts that have training nodes, with Strategy::kPartition.
  bool parts_overlap = false;   // The next part is paged in while one trains.

  uint64_t packed_batches = 0;  // About how many batches one pass writes to scratch files, or 0.
  uint32_t slices = 0;          // The slices of the feature columns, with ReadPlan::kSliced.
  // The speeds of reading the data set's disk and of writing the scratch folder's. 0 if the choice
  // did not need them.
  double read_bytes_per_second = 0;
  double write_bytes_per_second = 0;

  // The next three members are for Sync::kMixed.
  uint32_t mix = 0;          // The parts that share each step.
  bool mix_fits = false;     // Those parts stay on the devices while they are in use.
  uint64_t paged_bytes = 0;  // An estimate of the bytes that training reads in the first epoch.
};

// What a job did. Loading runs beside compute, so the times can add up to more than the wall time.
struct Profile {
  double sampling_seconds = 0;
  double disk_wait_seconds = 0;
  double gather_seconds = 0;  // The time spent verifying feature rows and adding them up.
  double compute_seconds = 0;
  double starved_seconds = 0;  // The time for which compute had no batch.
  double evaluation_seconds = 0;
  double checkpoint_seconds = 0;

  Effort sampling_effort;
  Effort gather_effort;
  Effort compute_effort;

  IoBackend io = IoBackend::kAuto;  // The backend that was used.
  uint64_t bytes_read = 0;
  uint64_t reads = 0;
  uint64_t cached_bytes = 0;  // The bytes that the cache served in place of the disk.
  uint64_t evictions = 0;
  uint64_t windows = 0;
  uint64_t largest_window = 0;  // The most batches in one window.
  // Each window gets its feature rows in one of three ways.
  uint64_t sequential_windows = 0;  // Windows that read most of the file.
  uint64_t scattered_windows = 0;   // Windows that read only the blocks around their rows.
  uint64_t cached_windows = 0;      // Windows that read nothing.
  uint64_t rows_per_batch = 0;     // Distinct input rows: the median over an epoch's first batches.
  uint64_t peak_engine_bytes = 0;  // The peak of what the engine allocated.

  std::vector<std::string> devices;
  uint64_t peak_device_bytes = 0;  // The peak on any device that has a budget of its own.
  uint64_t context_bytes = 0;      // Host memory that CUDA took at its start, outside the budget.
  uint64_t uploaded_bytes = 0;     // The bytes sent to devices through the staging buffers.
  uint64_t replayed_steps = 0;     // The steps of each device that were launched as a CUDA graph.
  uint64_t parts_paged = 0;        // The visits to a part that was not on the device.
  double paging_wait_seconds = 0;  // The time for which compute waited for a part.

  uint32_t ranks = 1;
  uint64_t shared_bytes = 0;  // The size of the cache that the ranks of this host share.
  // The counters of traffic are over all ranks, and omit evaluation. Headers below Sluice's own are
  // not counted.
  uint64_t rank_bytes = 0;    // The bytes that one rank sent to another.
  uint64_t server_bytes = 0;  // The bytes sent to and from servers.
  uint64_t requests = 0;
  uint64_t retries = 0;
  uint64_t rows_fetched = 0;  // The rows, or partial sums, that were fetched.
  uint64_t rows_from_cache = 0;
  double rank_wait_seconds = 0;  // The time for which compute waited for other ranks.

  uint64_t packed_windows = 0;  // Windows whose rows or sums came through scratch files.
  uint64_t packing_passes = 0;  // The passes that wrote those scratch files.
  uint64_t packed_bytes = 0;    // The size of those scratch files.
};

// The bytes that would cross the network, over all machines, for one batch of `batch_size`.
struct TrafficEstimate {
  struct Way {
    std::string name;  // "exact", "feature-rows", "feature-sums", "push-pull" and so on.
    uint64_t bytes = 0;
  };

  uint32_t ranks = 0;  // The ranks that are assumed, with as many feature servers.
  // The first layer's inputs, outputs and edges in one rank's share of a sampled batch.
  uint64_t input_rows = 0;
  uint64_t first_layer_rows = 0;
  uint64_t first_layer_edges = 0;
  std::vector<Way> ways;
  std::string recommended;  // The name of the way to choose.
  std::string reason;
};

// What the last call that finished a run used. Bytes are the whole process's, on rank 0.
struct Usage {
  struct Sample {
    double seconds = 0;
    uint64_t resident_bytes = 0;
    uint64_t bytes_read = 0;  // The bytes read from disks so far, and next those written.
    uint64_t bytes_written = 0;
  };

  uint64_t memory = 0;
  // The time by kind of work. The kinds may overlap.
  std::vector<std::pair<std::string, double>> seconds;
  std::vector<Sample> samples;
  std::string advice;  // The setting most worth changing for speed.
};

}  // namespace sluice
