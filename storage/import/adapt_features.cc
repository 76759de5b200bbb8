#include "storage/import/adapt_features.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/format/float_codec.h"
#include "storage/import/feature_writer.h"
#include "storage/import/space.h"
#include "storage/input/cell.h"

namespace sluice {
namespace {

constexpr size_t kZero = SIZE_MAX;  // Stands for a category that the data set does not have.

// Whether the schema's columns can be told apart without their order.
bool HasNames(const Schema& schema) {
  std::set<std::pair<std::string, std::string>> names;
  return !schema.columns.empty() &&
         std::ranges::all_of(schema.columns, [&](const FeatureColumn& c) {
           return !c.name.empty() && names.emplace(c.name, c.category).second;
         });
}

// For each of the model's columns, the data set's.
std::vector<size_t> MatchColumns(const Resources& resources, const Schema& trained, uint32_t dim,
                                 const Schema& stored, const Graph& dataset) {
  const std::string folder = dataset.folder().string();
  std::vector<size_t> sources(dim);
  if (!HasNames(trained) || !HasNames(stored)) {
    if (dataset.info().feature_dim != dim) {
      Fail(ErrorKind::kInput, "{}: has {} feature columns, but the model was trained on {}", folder,
           dataset.info().feature_dim, dim);
    }
    if (!trained.columns.empty() && !stored.columns.empty() &&
        !std::ranges::equal(trained.columns, stored.columns, {}, &FeatureColumn::category,
                            &FeatureColumn::category)) {
      Fail(ErrorKind::kInput,
           "{}: its categories differ from the model's, and only columns with headers can be "
           "matched",
           folder);
    }
    std::iota(sources.begin(), sources.end(), 0);
    return sources;
  }
  std::map<std::pair<std::string, std::string>, size_t> places;
  std::set<std::string> categorical;
  for (const FeatureColumn& column : stored.columns) {
    places.emplace(std::pair(Lower(column.name), column.category), &column - stored.columns.data());
    if (!column.category.empty()) categorical.insert(Lower(column.name));
  }
  for (size_t i = 0; i < dim; ++i) {
    const FeatureColumn& column = trained.columns[i];
    const auto place = places.extract({Lower(column.name), column.category});
    sources[i] = place ? place.mapped() : kZero;
    if (!place && (column.category.empty() || !categorical.contains(Lower(column.name)))) {
      Fail(ErrorKind::kInput, "{}: lacks the model's {} column {}; import it with that column",
           folder, column.category.empty() ? "numeric" : "--categorical", Quote(column.name));
    }
  }
  if (!places.empty()) {
    const auto& [name, category] = places.begin()->first;
    resources.monitor.Notice(fmt::format(
        "{}: leaving out {} columns or categories that the model has not seen, such as {}", folder,
        places.size(), Quote(category.empty() ? name : name + "=" + category)));
  }
  return sources;
}

bool NormalisesRows(const Schema& schema) {
  return schema.scaling == FeatureScaling::kL1 || schema.scaling == FeatureScaling::kL2;
}

std::unique_ptr<BlockFile> Rewrite(const Resources& resources, const Schema& trained,
                                   const Schema& stored, const std::vector<size_t>& sources,
                                   const Graph& dataset) {
  const DatasetInfo& info = dataset.info();
  BufferManager& memory = resources.memory;
  const uint64_t buffer_bytes = StreamBufferBytes(memory);
  const auto stream = StreamOf(memory, dataset.features().file(), buffer_bytes);
  BlockFileWriter writer(resources, buffer_bytes);
  const Buffer spare = memory.Allocate(dataset.features().row_bytes(), "a row");
  const auto in = memory.AllocateArray<float>(info.feature_dim, "a row");
  const auto out = memory.AllocateArray<float>(sources.size(), "a row");
  for (NodeId node = 0; node < info.nodes; ++node) {
    if (node % 4096 == 0) {
      resources.monitor.CheckStop();
      resources.monitor.Report({"scaling features", "nodes", node, info.nodes});
    }
    DecodeFloats(stream->Take(spare.span()).data(), info.feature_type, in.span());
    for (size_t i = 0; stored.scaling == FeatureScaling::kStandard && i < in.size(); ++i) {
      const FeatureColumn& column = stored.columns[i];
      const bool missing =
          stored.filled && column.category.empty() && std::bit_cast<uint32_t>(in[i]) == 0;
      in[i] = missing ? NAN : static_cast<float>((in[i] * column.deviation) + column.mean);
    }
    for (size_t i = 0; i < out.size(); ++i) out[i] = sources[i] == kZero ? 0 : in[sources[i]];
    ScaleRows(trained, out.size(), out.span());
    writer.AppendValues(out.span());
  }
  return writer.FinishAndOpen();
}

}  // namespace

Graph WithFeaturesAsTrained(const Resources& resources, const Graph& dataset, const Schema& trained,
                            uint32_t dim, bool only_check) {
  const HeldSchema held = ReadSchema(resources, dataset);
  const Schema& stored = held.schema;
  const std::vector<size_t> sources = MatchColumns(resources, trained, dim, stored, dataset);
  size_t next = 0;
  const bool same_columns =
      dim == dataset.info().feature_dim &&
      std::ranges::all_of(sources, [&](size_t source) { return source == next++; });
  if (same_columns && stored.scaling == trained.scaling &&
      (trained.scaling != FeatureScaling::kStandard || stored.columns == trained.columns)) {
    return dataset;
  }
  // A row's length is lost, which matters unless the model's rows are normalised too.
  if (NormalisesRows(stored) && !NormalisesRows(trained)) {
    Fail(ErrorKind::kInput,
         "{}: its rows were normalised and the model's were not; import it with no "
         "--feature-scaling",
         dataset.folder().string());
  }
  if (stored.filled && trained.scaling == FeatureScaling::kStandard &&
      stored.scaling != trained.scaling) {
    Fail(ErrorKind::kInput,
         "{}: its missing values became 0, and the model's became the mean; import it as the "
         "training data was, with no --feature-scaling or with --feature-scaling standard",
         dataset.folder().string());
  }
  const uint64_t bytes = dataset.info().nodes * dim * sizeof(float);
  resources.memory.Require(
      MiB(1) + (std::max(dim, dataset.info().feature_dim) * kBytesPerFeatureColumn),
      "scaling the features");
  resources.scratch.Require(BlockFile::BytesOnDisk(bytes));
  resources.monitor.Notice(fmt::format(
      "giving the features of {} the model's columns and scaling ({}), in {} of scratch space",
      dataset.folder().string(), Name(trained.scaling), FormatBytes(bytes)));
  return dataset.WithNodeColumn(
      column::kFeatures,
      {ElementType::kF32, dataset.nodes().count, dim,
       only_check ? nullptr : Rewrite(resources, trained, stored, sources, dataset)});
}

}  // namespace sluice
