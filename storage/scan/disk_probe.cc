#include "storage/scan/disk_probe.h"

#include <algorithm>

#include "storage/base/keyed_random.h"
#include "storage/base/stopwatch.h"
#include "storage/scan/gather.h"

namespace sluice {

std::unique_ptr<BlockFile> WriteProbeFile(const Resources& resources, uint64_t bytes) {
  BlockFileWriter writer(resources, kProbeBufferBytes);
  for (RandomStream random(RandomKey(0)); writer.bytes() < bytes;) {
    const std::span<std::byte> space = writer.Space();
    std::generate_n(reinterpret_cast<uint64_t*>(space.data()), space.size() / sizeof(uint64_t),
                    [&] { return random.Next(); });
    writer.Advance(space.size());
  }
  return writer.FinishAndOpen();
}

// The fastest try counts. The first pays for fresh pages, and the disk may stall in any other.
DiskSpeed MeasureDisks(const Resources& resources, const BlockFile& file, uint64_t bytes,
                       uint64_t memory) {
  constexpr uint64_t kTries = 3;
  const uint64_t each = std::min(bytes, file.bytes()) / kTries;
  const auto rate = [&](const auto& seconds_from) {
    double least = seconds_from(0);
    for (uint64_t i = 1; i < kTries; ++i) least = std::min(least, seconds_from(i * each));
    return static_cast<double>(each) / least;
  };
  // One file at a time, since two might pass the scratch limit. Removing it is no part of the time.
  const double write = rate([&](uint64_t) {
    const Stopwatch watch;
    const auto written = WriteProbeFile(resources, each);
    return watch.Seconds();
  });
  Scanner scanner(resources,
                  ScanShape::Smallest(file.bytes(), resources.io).Grown(memory, file.bytes()),
                  Caching::kNever);
  const double read = rate([&](uint64_t first) {
    const Stopwatch watch;
    ScanBytes(scanner, file, {first, first + each}, [](auto) {});
    return watch.Seconds();
  });
  return {read, write};
}

}  // namespace sluice
