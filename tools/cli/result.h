#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "sluice/dataset.h"
#include "sluice/train.h"

namespace sluice::cli {

using Json = nlohmann::ordered_json;

// What a command prints on stdout: `json` with --json, and otherwise `text`.
struct Result {
  void Line(std::string_view label, std::string_view value);
  void LeastMemory(uint64_t bytes);

  Json json = Json::object();
  std::string text;
};

// As `sluice info` does.
Result DescribeRun(const RunInfo& run);

// Each adds to both forms.
void Describe(const DatasetInfo& info, Result& result);
void Describe(const TrainReport& report, Result& result);  // Without its plan and profile.
void Describe(const EmbedReport& report, Result& result);  // Its epochs and digest.
void Describe(const TableReport& table, Result& result);   // Nothing, if there is none.
void Describe(const Profile& profile, Result& result);
void Describe(const TrafficEstimate& traffic, Result& result);
// The text is added only if `show` is set.
void Describe(const Plan& plan, bool show, Result& result);

}  // namespace sluice::cli
