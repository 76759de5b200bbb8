#include "engine/partition/partition_options.h"

#include "storage/base/limits.h"
#include "storage/input/read_options.h"

namespace sluice {
namespace {

void SetBalance(std::string_view text, PartitionOptions& options) {
  for (const std::string& word : SplitAtCommas(text)) {
    options.balance_edges |= word == "edges";
    options.balance_train |= word == "train";
    if (word != "nodes" && word != "edges" && word != "train")
      RejectText("is not a list of nodes, edges and train");
  }
}

}  // namespace

OptionTable OptionTableOf(PartitionOptions& options) {
  using enum Effect;
  OptionTable table;
  table.Section("Partition");
  table.Add("--parts", options.parts, kAnswer, "How many, up to 65,536")
      .Must(options.parts <= kMaxParts, fmt::format("from 1 to the limit of {}", kMaxParts))
      .Shown("");
  table.Add("--method", options.method, kAnswer, "How to cut the graph [multilevel]");
  table.Add("--from", options.from, kAnswer,
            "Instead of a method: a table of node,part, or a METIS .part or .part.N file");
  table.Add("--refine", options.refine, kAnswer, "Improve the result by further passes");
  table
      .Add("--chunk", options.chunk, kAnswer,
           "The share of the edges to hold at once [a million edges; for grem at least 0.01]")
      .Must(options.chunk > 0 && options.chunk <= 1, "a share of the edges: above 0, at most 1");
  table
      .Add("--imbalance", options.imbalance, kAnswer, "How far a part may be above the mean [0.03]")
      .Must(options.imbalance >= 0 && options.imbalance <= 1, "from 0 to 1, such as 0.03 for 3%");
  table.Add({.name = "--balance",
             .type = "nodes,edges,train",
             .help = "What to balance; nodes always are",
             .set = [&options](std::string_view text) { SetBalance(text, options); },
             .shown = "nodes",
             .effect = kAnswer});
  table.Add("--seed", options.seed, kAnswer, "Decides the result");

  table.Section("Output (without one, only the figures)");
  table.Add("--assignment", options.assignment, kSetup,
            "node,part as .csv, .parquet or .npy; or METIS's format as .part or .part.N");
  table.Add("--raw-text", options.raw_text, kSetup,
            "In CSV, put no apostrophe before text that a spreadsheet would run");
  table.Add("--out", options.out, kSetup, "A data set in which each part is contiguous");
  table.Add("--halo-rows", options.halo_rows, kSetup,
            "Store a copy of its halo's features with each part: more disk, faster paging");
  AddOutputRows(table, options, "the outputs that are there");

  table.Section("How --from is read (all detected)");
  AddReadRows(table, {{"from", &options.read_from}}, kAnswer);
  return table;
}

std::vector<Flag> FlagsOf(PartitionOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice
