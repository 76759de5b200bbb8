#include "engine/device/replayer.h"

#include "engine/nn/packed_product.h"
#include "tests/engine/on_device/fetch.h"
#include "tests/engine/test_devices.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

class ReplayedSteps : public OnHardware {
 protected:
  // Each step adds to a total the square of the length of a vector of that many `value`s.
  float Run(uint64_t room, const std::vector<uint32_t>& lengths, bool reads = false) {
    const Devices devices = Opener(options)(sandbox.resources);
    Replayer device(devices.first(), room);
    const DeviceBuffer total = device.Allocate(sizeof(float), "a test");
    float value = 0;
    for (const uint32_t length : lengths) {
      ++value;
      device.Repeat([&] {
        const std::vector<float> values(length, value);
        const DeviceBuffer vector = device.Allocate(length * sizeof(float), "a test");
        device.Write(vector.data, std::as_bytes(std::span(values)));
        const DeviceBuffer square = device.Allocate(sizeof(float), "a test");
        const Matrix row{1, {Columns::Of(vector.floats(), length)}};
        device.Forward({.input = row, .weights = row}, {square.floats(), 1});
        if (reads) {
          EXPECT_EQ(Fetch(device, square.floats(), 1).front(), length * value * value);
        }
        device.Run(
            portable::Convert{1, Columns::Of(square.floats(), 1), {total.floats(), 1}, value > 1});
      });
    }
    return Fetch(device, total.floats(), 1).front();
  }

  void ExpectReplays(uint64_t count) const {
    EXPECT_EQ(options.counts->replays.exchange(0), GetParam() == Hardware::kEmulated ? count : 0);
  }

  Sandbox sandbox;
  DeviceOptions options{GetParam()};
};

TEST_P(ReplayedSteps, GiveWhatTheirCallsWouldWithTheirOwnOperands) {
  const std::vector<uint32_t> lengths = {8, 8, 3, 8, 3, 5000, 8, 8};
  float expected = 0;
  for (size_t i = 0; i < lengths.size(); ++i)
    expected += static_cast<float>(lengths[i] * (i + 1) * (i + 1));
  EXPECT_EQ(Run(0, lengths), expected);
  ExpectReplays(0);
  // The long vector moves its buffer, so the steps after it are of a new form.
  EXPECT_EQ(Run(MiB(1), lengths), expected);
  EXPECT_TRUE(GetParam() != Hardware::kEmulated || options.counts->replays.exchange(0) >= 4);
  EXPECT_EQ(Run(KiB(1), lengths), expected);
  ExpectReplays(3);
  EXPECT_EQ(Run(MiB(1), lengths, /*reads=*/true), expected);
  ExpectReplays(0);
}

SLUICE_ON_ALL_HARDWARE(ReplayedSteps);

TEST(PackedOperands, ArePaddedLittleAndNeverShrinkAsTheirRowsGrow) {
  for (size_t rows = 1; rows < 200'000; ++rows) {
    ASSERT_GE(PaddedRows(rows), std::max(rows, PaddedRows(rows - 1)));
    ASSERT_LE(PaddedRows(rows) - rows, std::max<size_t>(rows / 16, 7));
  }
}

TEST(PackedOperands, AreRoundedToTheNearestAndKeepEveryNan) {
  EXPECT_EQ(portable::ToTf32(1 + 0x1p-11F), 1);
  EXPECT_EQ(portable::ToTf32(1 + 0x1.1p-11F), 1 + 0x1p-10F);
  EXPECT_EQ(portable::ToTf32(1 + 0x3p-11F), 1 + 0x1p-9F);
  for (const uint32_t bits : {0x7FFFFFFFU, 0xFFFFFFFFU, 0x7F800001U}) {
    const auto nan = std::bit_cast<float>(bits);
    EXPECT_THAT(portable::ToTf32(nan), testing::IsNan());
    EXPECT_THAT(portable::FromBf16(portable::ToBf16(nan)), testing::IsNan());
  }
}

}  // namespace
}  // namespace sluice::test
