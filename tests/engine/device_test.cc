#include <algorithm>
#include <iostream>
#include <numeric>

#include "engine/device/collectives.h"
#include "engine/device/uploader.h"
#include "engine/rows/part_pager.h"
#include "tests/engine/test_devices.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using DeviceTest = OnHardware;

TEST_P(DeviceTest, UploadsOfAnySizeArriveWholeThoughTheCopiesAreSlowerThanTheStaging) {
  Sandbox sandbox;
  const Devices devices = Opener({GetParam()})(sandbox.resources);
  std::vector<uint32_t> sent(MiB(6));
  std::iota(sent.begin(), sent.end(), 0);
  const auto bytes = std::as_bytes(std::span(sent));
  Uploader uploader(sandbox.memory, devices.first());
  const DeviceBuffer buffer = uploader.Allocate(bytes.size(), "a test");
  // Out of order, with pieces from one byte to several staging buffers.
  for (size_t end = bytes.size(), size = 1; end > 0; size *= 5) {
    const size_t begin = end - std::min(end, size);
    uploader.Copy(buffer.data + begin, bytes.subspan(begin, end - begin));
    end = begin;
  }
  uploader.Drain();
  std::vector<uint32_t> arrived(sent.size());
  devices.first().Read(std::as_writable_bytes(std::span(arrived)), buffer.data);
  EXPECT_TRUE(arrived == sent);
  EXPECT_EQ(uploader.copied_bytes(), GetParam() == Hardware::kCpu ? 0 : bytes.size());
}

TEST_P(DeviceTest, WritesTakeEffectInTurnWithKernelsThoughTheirSourceHasChanged) {
  Sandbox sandbox;
  const Devices devices = Opener({GetParam()})(sandbox.resources);
  Device& device = devices.first();
  // The writes go round the staging ring several times, and cross the ends of its segments.
  constexpr uint32_t kCount = 100'003;
  constexpr int kWrites = 40;
  const DeviceBuffer term = device.Allocate(kCount * sizeof(float), "a test");
  const DeviceBuffer sum = device.Allocate(kCount * sizeof(float), "a test");
  std::vector<float> values(kCount);
  for (int write = 0; write < kWrites; ++write) {
    std::iota(values.begin(), values.end(), static_cast<float>(write));
    device.Write(term.data, std::as_bytes(std::span(values)));
    device.Run(portable::Convert{
        1, Columns::Of({term.floats(), kCount}, kCount), {sum.floats(), kCount}, write > 0});
  }
  device.Read(std::as_writable_bytes(std::span(values)), sum.data);
  for (uint32_t i = 0; i < kCount; ++i)
    ASSERT_EQ(values[i], (kWrites * i) + (kWrites * (kWrites - 1) / 2)) << i;
}

TEST_P(DeviceTest, KeepsToItsOwnBudget) {
  Sandbox sandbox;
  const Devices devices = Opener({GetParam(), 1, MiB(8)})(sandbox.resources);
  EXPECT_EQ(sandbox.memory.stats().working, GetParam() == Hardware::kCpu ? MiB(8) : 0);
  DeviceBuffer most = devices.first().Allocate(MiB(6), "a test");
  EXPECT_THAT([&] { devices.first().Allocate(MiB(4), "more"); },
              FailsWith(ErrorKind::kBudget, "under --device-memory; raise it to 20MiB"));
  most = {};
  EXPECT_NE(devices.first().Allocate(MiB(8), "all").data, nullptr);
}

TEST_P(DeviceTest, AllReduceLeavesTheSumOnEveryDevice) {
  Sandbox sandbox;
  const Devices devices = Opener({GetParam(), Several(3)})(sandbox.resources);
  const size_t ranks = devices.list.size();
  const auto alone = Ranks::Alone();
  const auto collectives = Collectives::Open(sandbox.memory, devices.list, *alone);
  for (const size_t count : {1, 1000, 200'001}) {
    std::vector<DeviceBuffer> buffers;
    std::vector<float*> values;
    std::vector<float> floats(count);
    std::vector<float> sums(count);
    for (size_t rank = 0; rank < ranks; ++rank) {
      for (size_t i = 0; i < count; ++i)
        sums[i] += floats[i] = static_cast<float>((i * (rank + 1)) + 1);
      buffers.push_back(devices.list[rank]->Allocate(count * sizeof(float), "a test"));
      values.push_back(buffers.back().floats());
      devices.list[rank]->Write(values.back(), std::as_bytes(std::span(floats)));
    }
    collectives->AllReduce(values, count);
    for (size_t rank = 0; rank < ranks; ++rank) {
      devices.list[rank]->Read(std::as_writable_bytes(std::span(floats)), values[rank]);
      EXPECT_TRUE(floats == sums) << count << " floats on rank " << rank;
    }
  }
}

SLUICE_ON_ALL_HARDWARE(DeviceTest);

// Each of these tests plants a fault that a real GPU would often forgive.
class EmulatedGpuTest : public testing::Test {
 protected:
  // Copies `value` from one of the device's buffers to another with a kernel, and reads it back.
  float ThroughKernel(const DeviceBuffer& value) const {
    const DeviceBuffer copy = device.Allocate(sizeof(float), "a test");
    device.Run(portable::Convert{1, Columns::Of({value.floats(), 1}, 1), {copy.floats(), 1}});
    float result = 0;
    device.Read(std::as_writable_bytes(std::span(&result, 1)), copy.data);
    return result;
  }

  float Uploaded(bool follows_compute, bool waits) const {
    std::array sent = {7.0F};
    const auto stream = device.OpenCopyStream(CopyStream::Order::kBesideKernels);
    const auto pin = stream->Pin(std::as_writable_bytes(std::span(sent)));
    const DeviceBuffer buffer = device.Allocate(sizeof sent, "a test");
    if (follows_compute) stream->FollowCompute();
    const auto copy = stream->Start(buffer.data, std::as_bytes(std::span(sent)));
    if (waits) copy->Wait();
    return ThroughKernel(buffer);
  }

  Sandbox sandbox;
  DeviceOptions options{Hardware::kEmulated};
  Devices devices = Opener(options)(sandbox.resources);
  Device& device = devices.first();
};

TEST_F(EmulatedGpuTest, AMissingWaitGivesAWrongResult) {
  EXPECT_EQ(Uploaded(/*follows_compute=*/true, /*waits=*/true), 7);
  EXPECT_THAT(Uploaded(/*follows_compute=*/true, /*waits=*/false), testing::IsNan());
  EXPECT_THAT(Uploaded(/*follows_compute=*/false, /*waits=*/true), testing::IsNan());
}

TEST_F(EmulatedGpuTest, AHostThatReadsItsMemoryCrashes) {
  const DeviceBuffer buffer = device.Allocate(sizeof(float), "a test");
  device.Write(buffer.data, std::as_bytes(std::span<const float>(std::array{7.0F})));
  EXPECT_EQ(ThroughKernel(buffer), 7);
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::cerr << *buffer.floats(), "");
}

TEST_F(EmulatedGpuTest, CountsWaitsLaunchesAndBytes) {
  const DeviceBuffer buffer = device.Allocate(2 * sizeof(float), "a test");
  device.Write(buffer.data, std::as_bytes(std::span<const float>(std::array{7.0F, 8.0F})));
  EXPECT_EQ(options.counts->waits, 0);
  for (int time = 0; time < 3; ++time) ThroughKernel(buffer);
  EXPECT_EQ(options.counts->waits, 3);
  EXPECT_EQ(options.counts->launches, 3);
  EXPECT_EQ(options.counts->bytes_sent, 2 * sizeof(float));
  EXPECT_EQ(options.counts->bytes_read, 3 * sizeof(float));
}

TEST(Devices, AGpuThatIsNotThereIsRefusedByName) {
  const Sandbox sandbox;
  EXPECT_THAT(
      [&] { OpenDevices(sandbox.resources, std::array{DeviceId{DeviceKind::kCuda, 999}}, 0); },
      FailsWith(ErrorKind::kUsage, "cuda:999"));
}

TEST(PartCache, EvictsWhatWasUsedLastAndNeverWhatIsPinned) {
  PartCache cache(30);
  EXPECT_NE(cache.Add(0, 10), nullptr);
  EXPECT_NE(cache.Add(1, 10), nullptr);
  const auto pinned = cache.Add(2, 10);
  EXPECT_EQ(cache.Add(3, 21), nullptr);
  EXPECT_NE(cache.Add(3, 10), nullptr);
  EXPECT_EQ(cache.Find(1), nullptr);
  EXPECT_NE(cache.Find(0), nullptr);
  EXPECT_EQ(cache.Find(2), pinned);
  EXPECT_NE(cache.Add(4, 20), nullptr);
  EXPECT_EQ(cache.Find(0), nullptr);
  EXPECT_EQ(cache.Find(3), nullptr);
}

}  // namespace
}  // namespace sluice::test
