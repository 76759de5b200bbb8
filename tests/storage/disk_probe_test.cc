#include "storage/scan/disk_probe.h"

#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

// A plan may measure with all the scratch space that it has.
TEST(DiskProbe, KeepsWithinAScratchLimitOfItsOwnSize) {
  Sandbox source;
  const auto file = WriteProbeFile(source.resources, MiB(8));
  Sandbox box({.scratch_limit = MiB(8)});
  const DiskSpeed speed = MeasureDisks(box.resources, *file, MiB(8), MiB(64));
  EXPECT_GT(speed.read, 0);
  EXPECT_GT(speed.write, 0);
}

}  // namespace
}  // namespace sluice::test
