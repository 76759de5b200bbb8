#include "tools/cli/commands.h"

#include <algorithm>
#include <array>

namespace sluice::cli {
namespace {

constexpr std::array kCommands = {
    Command{"schema", "Draft a schema from a folder of tables", Schema},
    Command{"import", "Turn edge, feature and label files into a data set", Import},
    Command{"append", "Add new rows to a data set, as a child that shares its bytes", Append},
    Command{"generate", "Make a synthetic data set of any size", Generate},
    Command{"partition", "Cut a data set into balanced parts", Partition},
    Command{"train", "Train a model on a data set", Train, Launched::kTogether},
    Command{"embed", "Learn a vector for each node from the edges", Embed, Launched::kTogether},
    Command{"predict", "Write a run's predictions or embeddings", Predict},
    Command{"evaluate", "Score a run on a split, with no training", Evaluate},
    Command{"export", "Write the embedding of every node", Export},
    Command{"shard", "Cut a data set's features into shards for servers", Shard},
    Command{"serve", "Serve features, batches or a table to trainers", Serve, Launched::kEach},
    Command{"status", "Report a server's health and counters", Status, Launched::kEach},
    Command{"info", "Describe a data set or a run", Info, Launched::kEach},
    Command{"report", "Write a page of charts about a run", Report},
    Command{"verify", "Check every byte of a data set or a run", Verify, Launched::kEach},
    Command{"doctor", "Report on this machine's disk, processor and GPU", Doctor, Launched::kEach},
    Command{"completion", "Print a script that completes commands and flags", Completion,
            Launched::kEach},
};

}  // namespace

std::span<const Command> Commands() { return kCommands; }

void RunCommand(const std::vector<std::string>& arguments, const Host* host) {
  const std::string& word = arguments.at(0);
  const auto* command = std::ranges::find(kCommands, word, &Command::name);
  if (command == kCommands.end()) {
    throw Error(ErrorKind::kUsage,
                fmt::format("there is no command \"{}\"; see `sluice --help`", word));
  }
  Invocation invocation(word, command->description, command->launched,
                        {arguments.begin() + 1, arguments.end()}, host);
  invocation.Print(command->run(invocation));
}

}  // namespace sluice::cli
