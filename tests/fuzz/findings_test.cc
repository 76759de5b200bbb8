#include "tests/fuzz/targets.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

using Fuzzing = testing::TestWithParam<const char*>;

// A seed that is refused would leave the fuzzer outside its parser.
TEST_P(Fuzzing, AcceptsItsSeedsAndSurvivesWhatItHasFound) {
  const FuzzTarget target = TargetNamed(GetParam());
  for (const auto& finding :
       std::filesystem::directory_iterator(Path(SLUICE_TESTS) / "fuzz/findings")) {
    if (!finding.path().filename().string().starts_with(GetParam())) continue;
    EXPECT_NO_THROW(target.Try(ReadBytes(finding))) << finding;
  }
  for (const std::string& seed : target.seeds) EXPECT_EQ(target.Try(seed), "") << seed;
}

INSTANTIATE_TEST_SUITE_P(, Fuzzing, testing::Values("text", "arrays", "stored", "calls"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace sluice::test
