#include "tools/cli/run_flags.h"

#include <ranges>

namespace sluice::cli {

Flags::Setter ServersInto(std::vector<std::string>& list) {
  return [&list](const std::string& text) {
    for (const auto part : std::views::split(text, ','))
      list.emplace_back(part.begin(), part.end());
    if (text.empty()) throw Error(ErrorKind::kUsage, "lists no server");
  };
}

void AddTableFlags(Flags& flags, Optimiser& optimiser, TableOptions& table) {
  flags.Choice("--optimiser", optimiser,
               {Optimiser::kSgd, Optimiser::kMomentum, Optimiser::kAdagrad},
               "For the table's rows");
  flags.Value("--table-memory", "SIZE",
              "The most of the table that is in memory [what --memory allows]",
              [&](const std::string& text) { table.memory = ParseBytes(text); });
  flags.Repeated("--table-servers", "LIST", "HOST:PORT,... or @FILE, with a server for each shard",
                 ServersInto(table.servers));
}

}  // namespace sluice::cli
