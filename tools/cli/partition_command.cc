#include "tools/cli/commands.h"

namespace sluice::cli {

Result Partition(Invocation& invocation) {
  Path dataset;
  PartitionOptions options;
  invocation.flags().Require(PathFlag("DATASET", dataset, "From `sluice import`"));
  invocation.flags().Add(FlagsOf(options));
  Engine& engine = invocation.Start();
  const PartitionReport report =
      engine.Partition(engine.Open(dataset), options, invocation.hooks());

  Result result{.json = {{"parts", report.parts},
                         {"chunk_edges", report.chunk_edges},
                         {"scratch_bytes", report.scratch_bytes},
                         {"minimum_memory", report.minimum_memory}}};
  result.Line("parts", FormatCount(report.parts));
  if (options.dry_run) {
    result.Line("chunk", FormatCount(report.chunk_edges) + " edges");
    result.Line("scratch space", "about " + FormatBytes(report.scratch_bytes));
    result.LeastMemory(report.minimum_memory);
    return result;
  }
  result.json.update({{"cut", report.cut},
                      {"balance", report.balance},
                      {"edge_balance", report.edge_balance},
                      {"train_balance", report.train_balance},
                      {"replication", report.replication},
                      {"digest", report.digest},
                      {"most_edges_held", report.most_edges_held},
                      {"bytes_read", report.bytes_read}});
  result.Line("cut", fmt::format("{:.4g}% of the edges", 100 * report.cut));
  const std::string train = fmt::format(", {:.3f} in training nodes", report.train_balance);
  result.Line("balance", fmt::format("{:.3f} in nodes, {:.3f} in edges{}", report.balance,
                                     report.edge_balance, report.train_balance > 0 ? train : ""));
  result.Line("replication", fmt::format("{:.3f}", report.replication));
  for (const Path& output : {options.assignment, options.out}) {
    if (!output.empty()) result.Line("written to", output.string());
  }
  invocation.AddCost(result);
  return result;
}

}  // namespace sluice::cli
