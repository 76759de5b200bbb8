#include "engine/embed/recipe.h"

#include <algorithm>

#include "engine/embed/embed_options.h"

namespace sluice {
namespace {

constexpr uint64_t kTaskNodes = 2048;
constexpr double kLeastRateShare = 1e-4;

}  // namespace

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
