#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "sluice/engine.h"
#include "tools/cli/flags.h"
#include "tools/cli/result.h"
#include "tools/cli/signals.h"
#include "tools/cli/terminal.h"

namespace sluice::cli {

// One run of one command. The command declares its flags, calls Start, and returns its Result.
class Invocation {
 public:
  Invocation(const std::string& command, const std::string& description,
             std::vector<std::string> arguments);

  Flags& flags() { return flags_; }
  // Declares --device, for the commands that compute.
  void AddDeviceFlags();

  // Adds the flags that all commands share, parses, and makes the engine.
  Engine& Start();
  // Applies the flags again, over variables that the command has since given other defaults.
  void ParseAgain() { flags_.Parse(arguments_); }

  Hooks hooks();
  // Adds the time and peak memory to the text, after a job that was worth measuring.
  void AddCost(Result& result) const;
  void Print(Result result);

 private:
  double Seconds() const;

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::vector<std::string> arguments_;
  Flags flags_;
  EngineOptions options_{.memory_scope = MemoryScope::kProcess};
  bool json_ = false;
  bool quiet_ = false;
  Terminal terminal_;
  SignalWatcher signals_;
  std::optional<Engine> engine_;
};

}  // namespace sluice::cli
