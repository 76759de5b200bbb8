// Options by their flags, for a program that takes them as text, as the command does.
//
//   sluice::TrainOptions options;
//   for (const sluice::Flag& flag : sluice::FlagsOf(options))
//     if (flag.name == "--fanout") flag.set("15,10,5");
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/cluster.h"
#include "sluice/dataset.h"
#include "sluice/embed.h"
#include "sluice/partition.h"
#include "sluice/predict.h"
#include "sluice/runtime.h"
#include "sluice/train.h"

namespace sluice {

// What an option changes. A run saves the first three kinds, and every rank takes them from rank 0.
enum class Effect {
  kAnswer,  // The result. These options are a run's recipe, which a resume must match.
  kStop,    // When training ends. A resume may change it.
  kSource,  // Where an input file is. A resume may move the file, but not change what it holds.
  kOrder,   // The order of sums or of updates, and so the result a little. A resume may change it.
  kSpeed,   // The time and the space that a job takes, and never its result.
  kSetup,   // Where output goes, whether it is written, and how files and servers are reached.
};

// One option, bound to the struct that FlagsOf was given, which must outlive it.
struct Flag {
  enum class Form {
    kValue,     // Takes one value.
    kSwitch,    // Takes none on a command line. `set` takes "true" or "false".
    kRepeated,  // May be given several times, with one value each. `set` takes each in turn.
    kList,      // As kRepeated, but several values may follow one mention.
  };

  std::string name;  // The flag as it is typed: "--batch-size".
  std::string type;  // How help writes its value: "N", "SIZE", "fp32|bf16".
  std::string help;
  // Sets the option. Throws kUsage with the end of a sentence that starts with the flag and the
  // text. It checks only the spelling; the job checks the limits.
  std::function<void(std::string_view text)> set;
  Form form = Form::kValue;
  std::string shown;    // The option's value when FlagsOf was called, if help should show that.
  std::string section;  // The heading that help lists the flag under.
  Effect effect = Effect::kSetup;
  bool required = false;  // Whether a command must be given the flag.
};

std::vector<Flag> FlagsOf(ImportOptions& options);
std::vector<Flag> FlagsOf(GenerateOptions& options);
std::vector<Flag> FlagsOf(DraftOptions& options);
std::vector<Flag> FlagsOf(PartitionOptions& options);
std::vector<Flag> FlagsOf(TrainOptions& options);
std::vector<Flag> FlagsOf(EmbedOptions& options);
std::vector<Flag> FlagsOf(PredictOptions& options);
std::vector<Flag> FlagsOf(EvaluateOptions& options);
std::vector<Flag> FlagsOf(ShardOptions& options);
std::vector<Flag> FlagsOf(ServeOptions& options);
std::vector<Flag> FlagsOf(EngineOptions& options);  // Omits the flags of `network`.
std::vector<Flag> FlagsOf(NetworkOptions& options);

}  // namespace sluice
