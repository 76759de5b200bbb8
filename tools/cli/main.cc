#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

#include "tools/cli/commands.h"

namespace sluice::cli {
namespace {

constexpr int kFailed = 1;
constexpr int kBadUsageOrInput = 2;

struct Command {
  const char* name;
  const char* description;
  Result (*run)(Invocation&);
  Launched launched = Launched::kOnce;
};

constexpr std::array kCommands = {
    Command{"import", "Turn edge, feature and label files into a data set", Import},
    Command{"generate", "Make a synthetic data set of any size", Generate},
    Command{"partition", "Cut a data set into balanced parts", Partition},
    Command{"train", "Train a model on a data set", Train, Launched::kTogether},
    Command{"embed", "Learn a vector for each node from the edges", Embed, Launched::kTogether},
    Command{"predict", "Write a run's predictions or embeddings", Predict},
    Command{"export", "Write the embedding of every node", Export},
    Command{"shard", "Cut a data set's features into shards for servers", Shard},
    Command{"serve", "Serve features, batches or a table to trainers", Serve, Launched::kEach},
    Command{"status", "Report a server's health and counters", Status, Launched::kEach},
    Command{"info", "Describe a data set or a run", Info, Launched::kEach},
    Command{"verify", "Check every byte of a data set or a run", Verify, Launched::kEach},
    Command{"doctor", "Report on this machine's disk, processor and GPU", Doctor, Launched::kEach},
};

std::string Usage() {
  std::string usage =
      "Sluice trains graph neural networks on graphs larger than memory.\n\n"
      "Usage: sluice COMMAND [ARGUMENTS]\n\n";
  for (const Command& command : kCommands) {
    usage += fmt::format("  {:<11}{}\n", command.name, command.description);
  }
  return usage + "\n`sluice COMMAND --help` lists a command's flags.\n";
}

int ExitCode(const Error& error) {
  const ErrorKind kind = error.kind();
  const bool users = kind == ErrorKind::kUsage || kind == ErrorKind::kInput ||
                     kind == ErrorKind::kDamaged || kind == ErrorKind::kBudget;
  return users ? kBadUsageOrInput : kFailed;
}

int Dispatch(const std::vector<std::string>& arguments) {
  if (arguments.empty()) {
    fmt::print(stderr, "{}", Usage());
    return kBadUsageOrInput;
  }
  const std::string& word = arguments.front();
  if (word == "--help" || word == "-h" || word == "help") {
    fmt::print("{}", Usage());
    return 0;
  }
  if (word == "--version") {
    fmt::print("sluice {}\n", Version());
    return 0;
  }
  const auto* command = std::ranges::find(kCommands, word, &Command::name);
  if (command == kCommands.end()) {
    throw Error(ErrorKind::kUsage,
                fmt::format("there is no command \"{}\"; see `sluice --help`", word));
  }
  Invocation invocation(word, command->description, command->launched,
                        {arguments.begin() + 1, arguments.end()});
  invocation.Print(command->run(invocation));
  return 0;
}

int Report(const std::exception& error, int exit_code) {
  (void)std::fputs(("error: " + Printable(error.what()) + "\n").c_str(), stderr);
  return exit_code;
}

int Main(int argc, char** argv) {
  try {
    return Dispatch({argv + 1, argv + argc});
  } catch (const HelpShown&) {
    return 0;
  } catch (const LeftToRankZero& left) {
    return left.error ? ExitCode(*left.error) : 0;
  } catch (const Error& error) {
    return Report(error, ExitCode(error));
  } catch (const std::exception& error) {
    return Report(error, kFailed);
  }
}

}  // namespace
}  // namespace sluice::cli

int main(int argc, char** argv) { return sluice::cli::Main(argc, argv); }
