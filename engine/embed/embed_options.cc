#include "engine/embed/embed_options.h"

#include "engine/kernels/skip_gram.h"
#include "engine/run/options.h"
#include "storage/table/table_shape.h"

namespace sluice {

OptionTable OptionTableOf(EmbedOptions& options) {
  using enum Effect;
  constexpr uint32_t kMaxWalkLength = 1024;
  constexpr uint32_t kMaxWindow = 64;
  constexpr uint32_t kMaxRepeats = 10'000;
  const Condition line{options.method == EmbedMethod::kLine, "--method line"};
  const Condition node2vec{options.method == EmbedMethod::kNode2Vec, "--method node2vec"};
  const Condition walks{!line.holds, "walks; --method line draws edges, so it takes --samples"};
  OptionTable table;
  AddRunRows(table, options);

  table.Section("Pairs");
  table.Add("--method", options.method, kAnswer, "From uniform walks, biased walks, or edges");
  table.Add("--walks", options.walks, kAnswer, "From each node, in an epoch")
      .Within(1, kMaxRepeats)
      .GoesWith(walks);
  table.Add("--walk-length", options.walk_length, kAnswer, "In nodes")
      .Within(2, kMaxWalkLength)
      .GoesWith(walks);
  table
      .Add("--window", options.window, kAnswer,
           "The most steps between a pair; each node draws its own")
      .Within(1, kMaxWindow)
      .GoesWith(walks);
  table.Add("--p", options.p, kAnswer, "node2vec's: a step back weighs 1/p")
      .Within(0.01, 100)
      .GoesWith(node2vec);
  table.Add("--q", options.q, kAnswer, "node2vec's: a step outwards weighs 1/q")
      .Within(0.01, 100)
      .GoesWith(node2vec);
  table.Add("--order", options.order, kAnswer, "LINE's; with both, each makes half of --dim")
      .GoesWith(line);
  table
      .Add("--samples", options.samples, kAnswer,
           "LINE draws this many times the edges in an epoch")
      .Within(1, kMaxRepeats)
      .GoesWith(line);
  table
      .Add("--ignore-edge-weights", options.edge_weights, kAnswer,
           "Which otherwise make edges likelier")
      .Negated();

  table.Section("Training");
  table.Add("--dim", options.dim, kAnswer, "The values in a node's vector")
      .Within(1, kMaxTableDim)
      .Must(!InHalves(options) || options.dim % 2 == 0,
            "even, since each order of LINE makes half");
  table.Add("--negatives", options.negatives, kAnswer, "For each pair")
      .Within(1, kMaxPairNegatives);
  // The learning rate falls over all the epochs, so their number changes every step that is left.
  table.Add("--epochs", options.epochs, kStop, "Each has new walks").Within(1, kMaxEpochs);
  table.Add("--lr", options.lr, kAnswer, "At the start; it falls to 0 [0.025, or 0.1 for adagrad]")
      .Positive();
  table.Add("--seed", options.seed, kAnswer,
            "Decides the first vectors, the walks and the negatives");
  AddTableRows(table, options.optimiser, options.table);
  table.Add("--sweeps", options.sweeps, kOrder, "Of a table on disk, in an epoch; 0 chooses");
  return table;
}

std::vector<Flag> FlagsOf(EmbedOptions& options) { return OptionTableOf(options).flags(); }

}  // namespace sluice
