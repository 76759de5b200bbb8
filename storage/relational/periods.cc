#include "storage/relational/periods.h"

#include <cmath>

#include "storage/base/fail.h"
#include "storage/base/search.h"
#include "storage/schema/times.h"

namespace sluice {

std::optional<Periods> GivenPeriods(const TaskSchema& schema, const TaskTable& task) {
  const SplitSchema& split = schema.split;
  if (split.kind != SplitSchema::Kind::kTimes) return std::nullopt;
  const auto parse = [&](const Mention& given, std::string_view key, Time absent) {
    if (given.empty()) return absent;
    return ParseGivenTime(given.name, task.time_style, fmt::format("{}: {}", given.where, key));
  };
  const Time test = parse(split.test_from, "test_from", kEndOfTime);
  const Time valid = parse(split.valid_from, "valid_from", test);
  if (valid > test) Fail(ErrorKind::kInput, "{}: valid_from is after test_from", split.where);
  return Periods{{valid, test, kEndOfTime}};
}

Periods StoredPeriods(const TaskTable& task) {
  const Time test = task.spans[2].first;
  return {{std::min(task.spans[1].first, test), test, kEndOfTime}};
}

std::optional<Periods> PeriodsOfShares(const std::array<double, 3>& shares, RandomReader& times,
                                       uint64_t count) {
  const auto equals_of = [&](uint64_t place) {
    const auto time = times.At<Time>(place);
    return Range{Bisect({0, place}, [&](uint64_t i) { return times.At<Time>(i) < time; }),
                 Bisect({place, count}, [&](uint64_t i) { return times.At<Time>(i) <= time; })};
  };
  // Split i has the places from cuts[i] to cuts[i + 1].
  std::array<uint64_t, 4> cuts{};
  double share = 0;
  for (size_t i = 0; i < shares.size(); ++i) {
    share += shares[i];
    auto cut = std::min<uint64_t>(std::llround(share * static_cast<double>(count)), count);
    if (cut < count) {
      const Range equals = equals_of(cut);
      cut = cut - equals.begin <= equals.end - cut ? equals.begin : equals.end;
    }
    cuts[i + 1] =
        std::max(cut, shares[i] > 0 && cuts[i] < count ? equals_of(cuts[i]).end : cuts[i]);
  }
  Periods periods;
  for (size_t i = shares.size(); i-- > 0;) {
    if (shares[i] > 0 && cuts[i + 1] == 0) return std::nullopt;
    cuts[i] = shares[i] > 0 ? std::min(cuts[i], equals_of(cuts[i + 1] - 1).begin) : cuts[i + 1];
    periods.ends[i] = cuts[i + 1] < count ? times.At<Time>(cuts[i + 1]) : kEndOfTime;
  }
  return periods;
}

}  // namespace sluice
