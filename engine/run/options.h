// The rows and checks that `train` and `embed` share, and those of sampling.
#pragma once

#include <span>

#include "storage/format/option_table.h"

namespace sluice {

inline constexpr uint32_t kMaxEpochs = 100'000;

template <typename Options>
void AddRunRows(OptionTable& table, Options& options) {
  using enum Effect;
  table.Section("Run");
  table.Add("--out", options.out, kSetup, "The folder for weights, checkpoints and metrics")
      .Required();
  table
      .Add("--resume", options.resume, kSetup,
           "Continue the run in --out, with its settings; start it if there is none")
      .GoesWith({!options.out.empty() && !options.force, "the run in --out, and no --force"});
  AddOutputRows(table, options, "the run in --out");
  table
      .Add("--checkpoint-seconds", options.checkpoint_seconds, kSpeed,
           "Between checkpoints within an epoch")
      .NotNegative();
  table.Add("--init-from", options.init_from, kAnswer,
            "A run to start from; nodes are matched by their ids");
}

// The rows of a learned table, which need `learns`.
void AddTableRows(OptionTable& table, Optimiser& optimiser, TableOptions& home,
                  const Condition& learns = {});
// A row for a list of servers. Each mention of the flag adds to `servers`.
Option& AddServersRow(OptionTable& table, std::string_view flag, std::vector<std::string>& servers,
                      Effect effect, std::string_view help);
// Reads a list such as 15,all. Throws as Flag::set does.
std::vector<int> FanoutFromText(std::string_view text);
void AddFanoutRow(OptionTable& table, std::vector<int>& fanout, std::string_view help);

// Both checks throw kUsage, naming the flag.
void CheckFanout(std::span<const int> fanout);
void CheckBatchSize(uint32_t batch_size);

}  // namespace sluice
