#include "storage/input/data_check.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "storage/base/fail.h"

namespace sluice {
namespace {

struct Cure {
  Remedy remedy = Remedy::kFail;
  std::string_view effect;
};

struct Kind {
  std::string_view flag;
  std::string_view noun;
  std::array<Cure, 3> cures;
};

constexpr std::array<Kind, kProblems> kKinds = {{
    {"unknown-nodes",
     "row",
     {{{Remedy::kDrop, "skip what names them"},
       {Remedy::kKeep, "add the nodes with empty features"}}}},
    {"duplicate-nodes",
     "row",
     {{{Remedy::kFirst, "keep a node's first row"}, {Remedy::kLast, "keep a node's last row"}}}},
    {"missing-values",
     "value",
     {{{Remedy::kFill, "store 0 for a feature (the mean, if standardised) and 1 for a weight"}}}},
    {"overflow", "value", {{{Remedy::kClamp, "store the largest value that the type holds"}}}},
    {"ragged-rows",
     "row",
     {{{Remedy::kDrop, "skip such rows"}, {Remedy::kKeep, "use the cells that they have"}}}},
    {"overlapping-splits",
     "row",
     {{{Remedy::kFirst, "prefer train to valid to test"},
       {Remedy::kLast, "prefer test to valid to train"}}}},
    {"duplicate-weights",
     "edge",
     {{{Remedy::kSum, "add the weights up"},
       {Remedy::kMin, "keep the least weight"},
       {Remedy::kMax, "keep the greatest weight"}}}},
    {"mixed-spellings",
     "value",
     {{{Remedy::kMerge, "make them one"}, {Remedy::kKeep, "keep them apart"}}}},
    {"unlabelled-nodes",
     "node",
     {{{Remedy::kDrop, "leave such nodes out of the splits"},
       {Remedy::kKeep, "count them as negatives for every label"}}}},
}};

std::string Offer(const Kind& kind, std::optional<Remedy> ruled_out = std::nullopt) {
  std::vector<std::string> offers;
  for (const Cure& cure : kind.cures) {
    if (cure.remedy == Remedy::kFail) break;
    if (cure.remedy == ruled_out) continue;
    offers.push_back(fmt::format("--{} {} to {}", kind.flag, Name(cure.remedy), cure.effect));
  }
  return fmt::format("pass {}", fmt::join(offers, ", or "));
}

std::string Headline(const Kind& kind, const DataCheck::Tally& tally) {
  return fmt::format("{} ({} such {}{})", tally.examples.front(), tally.count, kind.noun,
                     tally.count == 1 ? "" : "s");
}

}  // namespace

DataCheck::DataCheck(const Remedies& remedies)
    : remedies_{remedies.unknown_nodes,     remedies.duplicate_nodes, remedies.missing_values,
                remedies.overflow,          remedies.ragged_rows,     remedies.overlapping_splits,
                remedies.duplicate_weights, remedies.mixed_spellings, remedies.unlabelled_nodes} {
  for (size_t i = 0; i < kProblems; ++i) {
    const Kind& kind = kKinds[i];
    if (remedies_[i] != Remedy::kFail &&
        std::ranges::count(kind.cures, remedies_[i], &Cure::remedy) == 0) {
      Fail(ErrorKind::kUsage, "--{} cannot be {}; {}", kind.flag, Name(remedies_[i]), Offer(kind));
    }
  }
}

bool DataCheck::failed() const {
  for (size_t i = 0; i < kProblems; ++i) {
    if (tallies_[i].count > 0 && remedies_[i] == Remedy::kFail) return true;
  }
  return false;
}

void DataCheck::ThrowIfFailed(std::string_view consequence) const {
  std::vector<std::string> lines;
  for (size_t i = 0; i < kProblems; ++i) {
    const Tally& tally = tallies_[i];
    if (tally.count == 0 || remedies_[i] != Remedy::kFail) continue;
    lines.push_back(
        fmt::format("{}; {}", Headline(kKinds[i], tally), Offer(kKinds[i], ruled_out_[i])));
    for (size_t next = 1; next < tally.examples.size(); ++next) {
      lines.push_back("  also " + tally.examples[next]);
    }
  }
  if (lines.empty()) return;
  if (!consequence.empty()) lines.emplace_back(consequence);
  Fail(ErrorKind::kInput, "{}", fmt::join(lines, "\n"));
}

std::vector<Finding> DataCheck::Report(Monitor& monitor) const {
  std::vector<Finding> findings;
  for (size_t i = 0; i < kProblems; ++i) {
    const Tally& tally = tallies_[i];
    if (tally.count == 0) continue;
    const Kind& kind = kKinds[i];
    monitor.Notice(
        fmt::format("{}; applied --{} {}", Headline(kind, tally), kind.flag, Name(remedies_[i])));
    findings.push_back({std::string(kind.flag), tally.count, tally.examples.front()});
  }
  return findings;
}

}  // namespace sluice
