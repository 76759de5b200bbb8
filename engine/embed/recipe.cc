#include "engine/embed/recipe.h"

#include <algorithm>
#include <array>

#include "engine/kernels/skip_gram.h"
#include "engine/run/options.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint32_t kMaxWalkLength = 1024;
constexpr uint32_t kMaxWindow = 64;
constexpr uint32_t kMaxRepeats = 10'000;
constexpr uint64_t kTaskNodes = 2048;
constexpr double kLeastRateShare = 1e-4;

bool InHalves(const EmbedOptions& options) {
  return options.method == EmbedMethod::kLine && options.order == LineOrder::kBoth;
}

}  // namespace

std::string_view Name(EmbedMethod method) {
  return std::array{"deepwalk", "node2vec", "line"}.at(static_cast<size_t>(method));
}

std::string_view Name(LineOrder order) {
  return std::array{"first", "second", "both"}.at(static_cast<size_t>(order));
}

void CheckOptions(const EmbedOptions& options) {
  CheckRange("--dim", options.dim, 1, kMaxTableDim);
  CheckFlag(!InHalves(options) || options.dim % 2 == 0, "--dim", options.dim,
            "even, since each order of LINE makes half");
  CheckRange("--walks", options.walks, 1, kMaxRepeats);
  CheckRange("--samples", options.samples, 1, kMaxRepeats);
  CheckRange("--walk-length", options.walk_length, 2, kMaxWalkLength);
  CheckRange("--window", options.window, 1, kMaxWindow);
  CheckRange("--negatives", options.negatives, 1, kMaxPairNegatives);
  CheckRange("--p", options.p, 0.01, 100);
  CheckRange("--q", options.q, 0.01, 100);
  CheckFlag(options.lr.value_or(1) > 0, "--lr", options.lr.value_or(1), "positive");
  CheckRunFlags(options.epochs, options.checkpoint_seconds, options.out, options.resume,
                options.force);
  const EmbedOptions usual;
  const bool line = options.method == EmbedMethod::kLine;
  RefuseIf(options.out.empty() && !options.dry_run, "--out is empty; name the run's folder");
  RefuseIf(options.method != EmbedMethod::kNode2Vec && (options.p != 1 || options.q != 1),
           "--p and --q go with --method node2vec");
  RefuseIf(!line && (options.order != usual.order || options.samples != usual.samples),
           "--order and --samples go with --method line");
  RefuseIf(line && (options.walks != usual.walks || options.walk_length != usual.walk_length ||
                    options.window != usual.window),
           "--method line draws edges, so it takes --samples and no --walks, --walk-length or "
           "--window");
}

Recipe::Recipe(const EmbedOptions& given, const DatasetInfo& info)
    : options(given),
      nodes(info.nodes),
      walks(line() ? info.edges * options.samples : nodes * options.walks),
      length(line() ? 2 : options.walk_length),
      window(std::min(options.window, length - 1)),
      task_walks(kTaskNodes / length),
      weighted(info.weighted && options.edge_weights),
      matrix_pairs({{0, 1}}),
      layout{nodes, InHalves(options) ? 2U : 1U} {
  if (InHalves(options)) matrix_pairs = {{0, 0}, {1, 2}};
  if (line() && options.order == LineOrder::kFirst) matrix_pairs = {{0, 0}};
  const uint32_t dim = options.dim / layout.parts;
  shape = {.rows = layout.RowOf(matrix_pairs.back().contexts + 1, 0),
           .dim = dim,
           .optimiser = options.optimiser,
           .random_rows = layout.RowOf(layout.parts, 0),
           .bound = 1 / static_cast<float>(dim),
           .key = RandomKey(options.seed).With(0).bits()};
}

float Recipe::RateAt(uint64_t epoch, uint64_t walk) const {
  const double done =
      (static_cast<double>(epoch) + (static_cast<double>(walk) / static_cast<double>(walks))) /
      options.epochs;
  const double first = options.lr.value_or(options.optimiser == Optimiser::kAdagrad ? 0.1 : 0.025);
  return static_cast<float>(first * std::max(1 - done, kLeastRateShare));
}

uint64_t Recipe::MostPairs() const {
  return line() ? 1 : uint64_t{window} * ((2 * length) - window - 1);
}

double Recipe::MeanPairs() const {
  double pairs = 0;
  for (uint32_t gap = 1; gap <= window; ++gap)
    pairs += 2.0 * (length - gap) * (options.window - gap + 1) / options.window;
  return line() ? 1 : pairs;
}

void Recipe::DrawReaches(RandomKey window_key, uint64_t walk, std::span<uint32_t> reaches) const {
  RandomStream random(window_key.With(walk));
  for (size_t i = 0; i < reaches.size(); ++i)
    reaches[i] = line() ? static_cast<uint32_t>(i == 0) : 1 + random.Below(options.window);
}

}  // namespace sluice
