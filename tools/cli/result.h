#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>
#include <string_view>

#include "sluice/dataset.h"
#include "sluice/in_memory.h"
#include "sluice/train.h"

namespace sluice::cli {

using Json = nlohmann::ordered_json;

// What a command prints on stdout: `json` with --json, and otherwise `text`.
struct Result {
  void Line(std::string_view label, std::string_view value);
  void LeastMemory(uint64_t bytes);

  Json json = Json::object();
  std::string text;
  ResultTable table;  // The rows that a host has asked for in place of a file.
};

// A task of a typed data set, for --json and for people.
Json JsonOf(const TaskInfo& task);
std::string InWords(const TaskInfo& task);

Json JsonOf(const Effort& effort);

// Describes a run as `sluice info` does.
Result DescribeRun(const RunInfo& run);

// Each Describe adds to both the JSON and the text of `result`.
void Describe(const DatasetInfo& info, Result& result);
void Describe(const TrainReport& report, Result& result);  // Omits the plan and the profile.
void Describe(const EmbedReport& report, Result& result);  // Gives the epochs and the digest.
void Describe(const TableReport& table, Result& result);   // Adds nothing if there is no table.
void Describe(const Profile& profile, Result& result);
void Describe(const TrafficEstimate& traffic, Result& result);
// The next functions add their text only if `show` is set.
void Describe(const Plan& plan, bool show, Result& result);

}  // namespace sluice::cli
