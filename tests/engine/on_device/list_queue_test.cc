#include "engine/device/list_queue.h"

#include <algorithm>
#include <numeric>

#include "tests/engine/on_device/fetch.h"
#include "tests/engine/test_devices.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// The lengths are on each side of a run of the sort, of the sum, and of the sum's next level.
class DeviceListsTest : public OnHardware {
 protected:
  static constexpr size_t kMost = 4200;

  void SetUp() override {
    OnHardware::SetUp();
    if (IsSkipped()) return;
    devices = Opener({GetParam()})(sandbox.resources);
    flag = Upload<uint32_t>({0});
    counts = Upload(lengths);
  }

  template <typename T>
  T* Upload(const std::vector<T>& values) {
    buffers.push_back(devices.first().Allocate(values.size() * sizeof(T), "a test"));
    devices.first().Write(buffers.back().data, std::as_bytes(std::span(values)));
    return reinterpret_cast<T*>(buffers.back().data);
  }

  template <typename T>
  std::vector<T> Random(uint64_t below) {
    std::vector<T> values(lengths.size() * (kMost + 1));
    std::ranges::generate(values, [&] { return random.Below(below); });
    return values;
  }

  ListQueue Queue() const { return {devices.first(), lengths.size(), {flag}}; }

  Sandbox sandbox;
  Devices devices;
  std::vector<DeviceBuffer> buffers;
  RandomStream random{RandomKey(3)};
  std::vector<uint32_t> lengths = {0, 1, 15, 16, 17, 33, 63, 64, 65, 1000, 4095, 4096, 4097, kMost};
  uint32_t* flag = nullptr;
  uint32_t* counts = nullptr;
};

TEST_P(DeviceListsTest, RunningSumsAreThoseOfTheLibraryAndStopAtTheirLimit) {
  for (const uint32_t limit : {UINT32_MAX, 5000U}) {
    const std::vector<uint32_t> values = Random<uint32_t>(100);
    const portable::PerBatch<uint32_t> lists{Upload(values), kMost + 1};
    uint32_t* const totals = Upload(lengths);
    Queue().RunningSum(counts, lists, limit, totals);
    for (size_t b = 0; b < lengths.size(); ++b) {
      std::vector<uint32_t> expected(lengths[b] + 1);
      std::exclusive_scan(&values[b * (kMost + 1)], &values[b * (kMost + 1)] + expected.size(),
                          expected.begin(), 0U);
      for (uint32_t& sum : expected) sum = std::min(sum, limit);
      EXPECT_EQ(Fetch(devices.first(), lists[b], expected.size()), expected) << lengths[b];
      EXPECT_EQ(Fetch(devices.first(), totals + b, 1).front(), expected.back());
    }
    EXPECT_EQ(Fetch(devices.first(), flag, 1).front(), limit == UINT32_MAX ? 0 : 1);
  }
}

TEST_P(DeviceListsTest, SortsKeysThatRepeatAndKeysThatDoNot) {
  for (const uint64_t below : {uint64_t{7}, UINT64_MAX}) {
    std::vector<uint64_t> keys = Random<uint64_t>(below);
    const auto sorted = Queue().Sort(counts, {Upload(keys), kMost + 1});
    for (size_t b = 0; b < lengths.size(); ++b) {
      const std::span expected(&keys[b * (kMost + 1)], lengths[b]);
      std::ranges::sort(expected);
      EXPECT_THAT(Fetch(devices.first(), sorted[b], lengths[b]),
                  testing::ElementsAreArray(expected));
    }
  }
}

SLUICE_ON_ALL_HARDWARE(DeviceListsTest);

}  // namespace
}  // namespace sluice::test
