#include "tools/cli/commands.h"

#include <algorithm>
#include <array>

namespace sluice::cli {
namespace {

constexpr std::array kCommands = {
    Command{
        "schema", {"Draft a schema from a folder of tables", "export/ --out graph.yaml"}, Schema},
    Command{"import",
            {"Turn edge, feature and label files into a data set",
             "shop --schema graph.yaml --memory 2GiB",
             "--schema --edges --undirected --features --labels --split --memory"},
            Import},
    Command{"append",
            {"Add new rows to a data set, as a child that shares its bytes",
             "shop --schema tuesday.yaml --out shop2", "--out --schema --edges --memory"},
            Append},
    Command{
        "generate",
        {"Make a synthetic data set of any size", "data --scale 0.01", "--scale --tables --memory"},
        Generate},
    Command{"partition",
            {"Cut a data set into balanced parts", "papers --parts 32 --out parts",
             "--parts --out --assignment --memory"},
            Partition},
    Command{"train",
            {"Train a model on a data set", "shop --out run --memory 2GiB",
             "--out --target --model --fanout --epochs --batch-size --resume --memory"},
            Train,
            Launched::kTogether},
    Command{"embed",
            {"Learn a vector for each node from the edges", "friends --out run --dim 128",
             "--out --method --dim --walks --memory"},
            Embed,
            Launched::kTogether},
    Command{"predict",
            {"Write a run's predictions or embeddings", "run --split test --out scores.csv",
             "--out --split --nodes --top --pairs --dataset --memory"},
            Predict},
    Command{"evaluate",
            {"Score a run on a split, with no training", "run --dataset shop2 --split test",
             "--split --dataset"},
            Evaluate},
    Command{
        "export",
        {"Write the embedding of every node", "run --type items --out items.npy", "--out --type"},
        Export},
    Command{"shard",
            {"Cut a data set's features into shards for servers", "papers --shards 4 --out shards",
             "--shards --out"},
            Shard},
    Command{"serve",
            {"Serve features, batches or a table to trainers",
             "papers --role batches --listen 127.0.0.1:7100", "--role --listen --memory"},
            Serve,
            Launched::kEach},
    Command{"status",
            {"Report a server's health and counters", "127.0.0.1:7100"},
            Status,
            Launched::kEach},
    Command{"info", {"Describe a data set or a run", "run"}, Info, Launched::kEach},
    Command{"report", {"Write a page of charts about a run", "run --out run.html"}, Report},
    Command{"verify", {"Check every byte of a data set or a run", "shop"}, Verify, Launched::kEach},
    Command{"doctor",
            {"Report on this machine's disk, processor and GPU", "/data"},
            Doctor,
            Launched::kEach},
    Command{"completion",
            {"Print a script that completes commands and flags", "bash"},
            Completion,
            Launched::kEach},
};

}  // namespace

std::span<const Command> Commands() { return kCommands; }

void RunCommand(const std::vector<std::string>& arguments, const Host* host) {
  const std::string& word = arguments.at(0);
  const auto* command = std::ranges::find(kCommands, word, &Command::name);
  if (command == kCommands.end()) {
    std::vector<std::string> names(kCommands.size());
    std::ranges::transform(kCommands, names.begin(), &Command::name);
    throw Error(ErrorKind::kUsage, fmt::format("there is no command \"{}\"; {}", word,
                                               DidYouMean(word, names, "see `sluice --help`")));
  }
  Invocation invocation(word, command->synopsis, command->launched,
                        {arguments.begin() + 1, arguments.end()}, host);
  invocation.Print(command->run(invocation));
}

// A command declares its flags as it starts, so this starts it, and stops it there.
std::vector<Flag> FlagsOfCommand(const std::string& command) {
  struct Declared : std::exception {};
  std::vector<Flag> flags;
  const Host host{.declared = [&](const std::vector<Flag>& all) {
    flags = all;
    throw Declared();
  }};
  try {
    RunCommand({command}, &host);
  } catch (const Declared&) {
    for (Flag& flag : flags) flag.set = nullptr;
  }
  return flags;
}

}  // namespace sluice::cli
