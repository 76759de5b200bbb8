#include <ranges>

#include "tools/cli/commands.h"
#include "tools/cli/import_flags.h"

namespace sluice::cli {
namespace {

void ParseBalance(const std::string& text, PartitionOptions& options) {
  for (const auto part : std::views::split(text, ',')) {
    const std::string word(part.begin(), part.end());
    options.balance_edges |= word == "edges";
    options.balance_train |= word == "train";
    if (word != "nodes" && word != "edges" && word != "train") {
      throw Error(ErrorKind::kUsage, "is not a list of nodes, edges and train");
    }
  }
}

void AddFlags(Flags& flags, Path& dataset, PartitionOptions& options) {
  using enum PartitionMethod;
  flags.Section("Partition");
  flags.File("DATASET", dataset, "From `sluice import`");
  flags.Require("DATASET");
  flags.Value("--parts", "N", "How many, up to 65,536",
              [&](const std::string& text) { options.parts = ParseNumber<uint32_t>(text); });
  flags.Choice("--method", options.method,
               {kMultilevel, kGrem, kGremFrozen, kSpring, kDbh, kGreedy, kHdrf, kTwoPsL, kHash},
               "How to cut the graph [multilevel]");
  flags.File("--from", options.from,
             "Instead of a method: a table of node,part, or a METIS .part or .part.N file");
  flags.Switch("--refine", options.refine, "Improve the result by further passes");
  flags.Number("--chunk", options.chunk,
               "The share of the edges to hold at once [a million edges; for grem at least 0.01]");
  flags.Number("--imbalance", options.imbalance, "How far a part may be above the mean [0.03]");
  flags.Value(
      "--balance", "nodes,edges,train", "What to balance; nodes always are",
      [&](const std::string& text) { ParseBalance(text, options); }, "nodes");
  flags.Number("--seed", options.seed, "Decides the result");

  flags.Section("Output (without one, only the figures)");
  flags.File("--assignment", options.assignment,
             "node,part as .csv, .parquet or .npy; or METIS's format as .part or .part.N");
  flags.Switch("--raw-text", options.raw_text,
               "In CSV, put no apostrophe before text that a spreadsheet would run");
  flags.File("--out", options.out, "A data set in which each part is contiguous");
  flags.Switch("--halo-rows", options.halo_rows,
               "Store a copy of its halo's features with each part: more disk, faster paging");
  flags.Switch("--force", options.force, "Replace the outputs that are there");
  flags.Switch("--dry-run", options.dry_run, "Print the plan, and write nothing");
  flags.Section("How --from is read (all detected)");
  AddReadFlags(flags, {{"from", &options.read_from}});
}

}  // namespace

Result Partition(Invocation& invocation) {
  Path dataset;
  PartitionOptions options;
  AddFlags(invocation.flags(), dataset, options);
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
