#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "sluice/formats.h"
#include "storage/base/monitor.h"

namespace sluice {

// The kinds of problem, in the order of the members of Remedies.
enum class Problem {
  kUnknownNode,
  kDuplicateNode,
  kMissingValue,
  kOverflow,
  kRaggedRow,
  kOverlappingSplit,
  kDuplicateWeight,
  kMixedSpelling,
  kUnlabelledNode,
};
inline constexpr size_t kProblems = 9;

// Counts what is wrong with the input and keeps the first examples, so that one run reports all of
// it. One thread at a time uses it.
class DataCheck {
 public:
  struct Tally {
    uint64_t count = 0;
    std::vector<std::string> examples;
  };
  using Tallies = std::array<Tally, kProblems>;

  // Throws kUsage for a remedy that does not suit its problem.
  explicit DataCheck(const Remedies& remedies = {});

  Remedy remedy(Problem problem) const { return remedies_.at(static_cast<size_t>(problem)); }

  // Counts a problem. `describe` returns "file:line: what is wrong", and is called only for the
  // first few.
  template <typename Describe>
  void Note(Problem problem, const Describe& describe) {
    Tally& found = tally(problem);
    if (found.count++ < kExamples) found.examples.push_back(describe());
  }

  // Leaves `remedy` out of what the error offers, since it cannot mend a case that was noted.
  void RuleOut(Problem problem, Remedy remedy) {
    ruled_out_.at(static_cast<size_t>(problem)) = remedy;
  }

  // Whether the check has found a problem that has no remedy.
  bool failed() const;
  // If failed(), throws kInput with every such problem and the flags that would remedy it, and then
  // `consequence`.
  void ThrowIfFailed(std::string_view consequence = "") const;
  // What was remedied. Each is a notice too.
  std::vector<Finding> Report(Monitor& monitor) const;

  Tally& tally(Problem problem) { return tallies_.at(static_cast<size_t>(problem)); }
  Tallies& tallies() { return tallies_; }

 private:
  static constexpr uint64_t kExamples = 3;

  std::array<Remedy, kProblems> remedies_;
  std::array<std::optional<Remedy>, kProblems> ruled_out_;
  Tallies tallies_;
};

}  // namespace sluice
