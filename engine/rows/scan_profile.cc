#include "engine/rows/scan_profile.h"

#include <algorithm>

namespace sluice {

void AddUp(const Profile& more, Profile& total) {
  for (const auto seconds :
       {&Profile::sampling_seconds, &Profile::disk_wait_seconds, &Profile::gather_seconds,
        &Profile::compute_seconds, &Profile::starved_seconds, &Profile::paging_wait_seconds}) {
    total.*seconds += more.*seconds;
  }
  for (const ProfileStage stage : {kSamplingStage, kGatherStage, kComputeStage})
    total.*stage.effort += more.*stage.effort;
  for (const auto count :
       {&Profile::bytes_read, &Profile::reads, &Profile::cached_bytes, &Profile::windows,
        &Profile::sequential_windows, &Profile::scattered_windows, &Profile::cached_windows,
        &Profile::packed_windows, &Profile::packing_passes, &Profile::packed_bytes,
        &Profile::uploaded_bytes, &Profile::parts_paged}) {
    total.*count += more.*count;
  }
  for (const auto most : {&Profile::largest_window, &Profile::rows_per_batch, &Profile::evictions,
                          &Profile::peak_engine_bytes}) {
    total.*most = std::max(total.*most, more.*most);
  }
  if (more.io != IoBackend::kAuto) total.io = more.io;
}

void RecordRowCounts(std::vector<uint64_t> counts, Profile& profile) {
  std::ranges::sort(counts);
  if (!counts.empty()) profile.rows_per_batch = counts[counts.size() / 2];
}

void RecordStorage(const Scanner& scanner, Profile& profile) {
  const MemoryStats memory = scanner.resources().memory.stats();
  profile.io = scanner.backend();
  profile.bytes_read += scanner.stats().bytes_read;
  profile.reads += scanner.stats().reads;
  profile.cached_bytes += scanner.stats().cached_bytes;
  profile.evictions = memory.evictions;
  profile.peak_engine_bytes = memory.peak;
}

}  // namespace sluice
