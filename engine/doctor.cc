#include "engine/doctor.h"

#include <algorithm>

#include "engine/device/cuda.h"
#include "engine/kernels/dense.h"
#include "storage/base/keyed_random.h"
#include "storage/base/machine.h"
#include "storage/base/stopwatch.h"
#include "storage/scan/disk_probe.h"
#include "storage/scan/scanner.h"

namespace sluice {
namespace {

constexpr uint64_t kProbeFileBytes = MiB(512);

constexpr uint64_t kScatteredGap = KiB(64);  // A gap wide enough that no two reads merge.
constexpr size_t kProductRows = 40 * kTileRows;
constexpr uint32_t kProductWidth = 256;
constexpr uint64_t kExamineBytes = MiB(48);  // The memory for the largest ring.

// The seconds of the fastest of a few tries.
template <typename Work>
double BestSeconds(int tries, const Work& work) {
  double best = 0;
  for (int i = 0; i < tries; ++i) {
    const Stopwatch watch;
    work();
    best = i == 0 ? watch.Seconds() : std::min(best, watch.Seconds());
  }
  return best;
}

void ExamineDisk(const Resources& resources, const Path& folder, DoctorReport& report) {
  report.free_disk = resources.fs.FreeSpace(folder);
  report.io_fallback = OpenReader(resources.io).fallback;
  const uint64_t bytes = std::clamp(RoundDown(report.free_disk / 4, kProbeBufferBytes),
                                    kProbeBufferBytes, kProbeFileBytes);
  const auto file = WriteProbeFile(resources, bytes);
  report.direct_io = file->data().direct() && resources.io != IoBackend::kMmap;
  Scanner scanner(resources, ScanShape::Smallest(bytes, resources.io).Grown(MiB(512), bytes),
                  Caching::kNever);
  report.io = scanner.backend();
  const auto seconds_to_scan = [&](const BlockSet& wanted) {
    return BestSeconds(2, [&] { scanner.Scan(*file, wanted, [](std::span<const Piece>) {}); });
  };
  report.sequential_bytes_per_second =
      static_cast<double>(bytes) / seconds_to_scan(BlockSet({0, bytes}));
  BlockSet scattered(resources.memory, bytes);
  double reads = 0;
  for (uint64_t offset = 0; offset < bytes; offset += kScatteredGap, ++reads) {
    scattered.Add(offset, 1);
  }
  report.scattered_reads_per_second = reads / seconds_to_scan(scattered);
}

void ExamineProcessor(BufferManager& memory, DoctorReport& report) {
  report.vector_unit = VectorUnit();
  report.native_bf16 = HasNativeBf16();
  const auto floats = [&](size_t count) {
    auto values = memory.AllocateArray<float>(count, "a test product");
    RandomStream random{RandomKey(count)};
    std::ranges::generate(values, [&] { return static_cast<float>(random.Unit() - 0.5); });
    return values;
  };
  const auto input = floats(kProductRows * kProductWidth);
  const auto output = floats(kProductRows * kProductWidth);
  const auto weights = floats(size_t{kProductWidth} * kProductWidth);
  const auto scratch = floats(DenseScratchFloats(kProductWidth, kProductWidth));
  const auto gflops = [](const auto& work) {
    return 2e-9 * kProductRows * kProductWidth * kProductWidth / BestSeconds(10, work);
  };
  const auto own_gflops = [&](Precision precision) {
    const auto packed = PackedWeights::ForForward(
        memory, {kProductWidth, {Columns::Of(weights.data(), kProductWidth)}}, precision);
    const DenseForwardJob job{.input = {kProductRows, {Columns::Of(input.data(), kProductWidth)}},
                              .weights = &packed};
    return gflops([&] {
      DenseForward(job, {0, kProductRows}, {output.data(), kProductWidth}, scratch.data());
    });
  };
  report.fp32_gflops = own_gflops(Precision::kFp32);
  report.bf16_gflops = own_gflops(Precision::kBf16);
}

}  // namespace

DoctorReport Examine(const Resources& resources, const Path& folder) {
  resources.memory.Require(kExamineBytes, "measuring the machine");
  DoctorReport report{.threads = resources.pool.threads(),
                      .free_memory = FreeMemory(),
                      .cuda_build = HasCudaBackEnd(),
                      .gpus = NvidiaGpus()};
  ExamineDisk(resources, folder, report);
  ExamineProcessor(resources.memory, report);
  return report;
}

}  // namespace sluice
