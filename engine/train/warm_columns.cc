#include "engine/train/warm_columns.h"

#include <algorithm>
#include <map>
#include <string>

#include "storage/input/cell.h"

namespace sluice {
namespace {

using ColumnKey = std::pair<std::string, std::string>;  // A name and a category.

// Columns that share a key go in order, provided that both sides have as many of them.
ColumnMatch MatchKeys(const std::vector<ColumnKey>& before, const std::vector<ColumnKey>& now) {
  std::map<ColumnKey, std::pair<std::vector<size_t>, std::vector<size_t>>> places;
  for (size_t i = 0; i < before.size(); ++i) places[before[i]].first.push_back(i);
  for (size_t i = 0; i < now.size(); ++i) places[now[i]].second.push_back(i);
  ColumnMatch match{std::vector<ColumnMatch::Source>(now.size())};
  for (const auto& [key, sides] : places) {
    const auto& [from, to] = sides;
    for (size_t i = 0; from.size() == to.size() && i < to.size(); ++i)
      match.sources[to[i]].index = from[i];
  }
  return match;
}

FeatureColumn FeatureAt(const Schema& schema, size_t index) {
  return index < schema.columns.size() ? schema.columns[index] : FeatureColumn();
}

bool NamesFeatures(const Schema& schema) {
  return std::ranges::any_of(schema.columns, [](const auto& one) { return !one.name.empty(); });
}

}  // namespace

ColumnMatch ColumnMatch::Identity(size_t columns) {
  ColumnMatch match;
  for (size_t i = 0; i < columns; ++i) match.sources.push_back({i});
  return match;
}

size_t ColumnMatch::found() const {
  return sources.size() - std::ranges::count(sources, kNone, &Source::index);
}

ColumnMatch MatchInputs(const RunColumns& before, const RunColumns& now) {
  const bool named = NamesFeatures(before.schema) && NamesFeatures(now.schema);
  const auto keys_of = [&](const RunColumns& run) {
    std::vector<ColumnKey> keys;
    for (size_t i = 0; i < run.config.feature_dim; ++i) {
      const FeatureColumn column = FeatureAt(run.schema, i);
      keys.emplace_back(named ? Lower(column.name) : "", column.category);
    }
    return keys;
  };
  ColumnMatch match = MatchKeys(keys_of(before), keys_of(now));
  for (size_t i = 0; i < match.sources.size(); ++i) {
    ColumnMatch::Source& source = match.sources[i];
    if (source.index == ColumnMatch::kNone) continue;
    const FeatureColumn from = FeatureAt(before.schema, source.index);
    const FeatureColumn to = FeatureAt(now.schema, i);
    source.factor = to.deviation / from.deviation;
    source.shift = (to.mean - from.mean) / from.deviation;
  }
  const uint32_t learned = now.config.learned_dim();
  for (size_t i = 0; i < learned; ++i) {
    match.sources.push_back({learned == before.config.learned_dim() ? before.config.feature_dim + i
                                                                    : ColumnMatch::kNone});
  }
  return match;
}

ColumnMatch MatchOutputs(const RunColumns& before, const RunColumns& now) {
  const bool named = now.config.label_kind != LabelKind::kReal ||
                     (!before.schema.labels.empty() && !now.schema.labels.empty());
  const auto keys_of = [&](const RunColumns& run) {
    std::vector<ColumnKey> keys;
    for (std::string& name : NamesOrNumbers(run.schema.labels, run.config.classes))
      keys.emplace_back(named ? std::move(name) : "", Name(run.config.label_kind));
    keys.resize(run.config.classes);
    return keys;
  };
  return MatchKeys(keys_of(before), keys_of(now));
}

}  // namespace sluice
