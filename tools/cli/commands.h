#pragma once

#include "tools/cli/invocation.h"
#include "tools/cli/result.h"

namespace sluice::cli {

Result Schema(Invocation& invocation);
Result Import(Invocation& invocation);
Result Append(Invocation& invocation);
Result Generate(Invocation& invocation);
Result Info(Invocation& invocation);
Result Verify(Invocation& invocation);
Result Doctor(Invocation& invocation);
Result Partition(Invocation& invocation);
Result Train(Invocation& invocation);
Result Embed(Invocation& invocation);
Result Predict(Invocation& invocation);
Result Evaluate(Invocation& invocation);
Result Export(Invocation& invocation);
Result Shard(Invocation& invocation);
Result Serve(Invocation& invocation);
Result Status(Invocation& invocation);
Result Report(Invocation& invocation);
Result Completion(Invocation& invocation);

struct Command {
  const char* name;
  Synopsis synopsis;
  Result (*run)(Invocation&);
  Launched launched = Launched::kOnce;
};

std::span<const Command> Commands();

// Runs the command that the first of `arguments` names. A host gives its settings in place of the
// other arguments.
void RunCommand(const std::vector<std::string>& arguments, const Host* host = nullptr);

// The flags of a command as a host sees them, with its positional argument first. Their `set` is
// empty.
std::vector<Flag> FlagsOfCommand(const std::string& command);

}  // namespace sluice::cli
