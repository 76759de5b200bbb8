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

// What a command does when `mpirun` or `srun` starts several of it.
enum class Launched {
  kOnce,  // Rank 0 runs the command, and the others refuse.
  kEach,  // Each process runs the command by itself.
  kTogether,
};

// Ends a rank that has nothing to say, since rank 0 reports the error.
struct LeftToRankZero : std::exception {
  explicit LeftToRankZero(Error failure) : error(std::move(failure)) {}

  Error error;
};

// The program that a command runs inside, if any. The command then prints nothing, handles no
// signals, ignores any launcher, and keeps only what it allocates within --memory.
struct Host {
  Settings settings;
  Hooks hooks;
  // Called once all flags are declared, and before any is set. It may throw, to end the command.
  std::function<void(const std::vector<Flag>&)> declared;
  std::function<void(Engine&)> prepare;  // Called with the new engine, before its job.
  std::function<void(const std::string& json, ResultTable table)> report;
};

// One run of one command. The command declares its flags, calls Start, and returns its Result.
class Invocation {
 public:
  Invocation(const std::string& command, const Synopsis& synopsis, Launched launched,
             std::vector<std::string> arguments, const Host* host);

  Flags& flags() { return flags_; }
  // Makes Start declare --device, for the commands that compute.
  void AddDeviceFlags() { computes_ = true; }
  // Declares --timeout and the flags for access.
  void AddNetworkFlags(bool listens);

  // Adds the flags that all commands share, parses, and makes the engine.
  Engine& Start();
  // Sets the flags' variables. Call it again after giving them other defaults.
  void ApplyFlags();
  bool hosted() const { return host_ != nullptr; }

  Hooks hooks();
  // Adds the time and peak memory to the text, after a job that was worth measuring.
  void AddCost(Result& result) const;
  // Prints the result. Later calls print nothing.
  void Print(Result result);

 private:
  double Seconds() const;
  int Rank() const { return engine_ ? engine_->rank() : 0; }

  const Host* host_;
  std::string command_;
  Launched launched_;
  bool alone_ = false;
  bool computes_ = false;
  bool networked_ = false;
  bool printed_ = false;
  Path token_file_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::vector<std::string> arguments_;
  Flags flags_;
  EngineOptions options_{.memory_scope = MemoryScope::kProcess};
  bool json_ = false;
  bool quiet_ = false;
  Terminal terminal_;
  std::unique_ptr<SignalWatcher> signals_;
  std::optional<Engine> engine_;
};

}  // namespace sluice::cli
