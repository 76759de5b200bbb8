#include "engine/rows/column_slices.h"

#include <deque>

#include "engine/kernels/pull.h"
#include "engine/rows/row_pass.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kCutBuffers = 4;  // The features' buffer is this many of a slice's.

}  // namespace

uint64_t ColumnSlices::Footprint(const DatasetInfo& info, const SlicingPlan& plan) {
  return (CeilDiv(info.feature_dim, plan.columns) * BlockFileWriter::Footprint(plan.buffer_bytes)) +
         ByteStream::Footprint(kCutBuffers * plan.buffer_bytes) +
         (3 * BufferManager::Charge(TileBytes(info.feature_dim)));
}

ColumnSlices::ColumnSlices(const Resources& resources, const Graph& dataset, const LoaderPlan& plan,
                           const SlicingPlan& slicing)
    : type(plan.input.KeptType(dataset.info().feature_type)) {
  const RowTable features = RowTable::FeaturesOf(dataset);
  std::deque<BlockFileWriter> writers;
  for (uint64_t first = 0; first < features.dim; first += slicing.columns) {
    columns.push_back({first, std::min<uint64_t>(first + slicing.columns, features.dim)});
    writers.emplace_back(resources, slicing.buffer_bytes);
  }
  const auto allocate = [&] {
    return resources.memory.Allocate(TileBytes(features.dim), "slices");
  };
  const Buffer spare = allocate();
  const Buffer rounded = allocate();
  const Buffer cut = allocate();
  const auto stream =
      StreamOf(resources.memory, *features.file, kCutBuffers * slicing.buffer_bytes);
  const uint64_t element = ElementBytes(type);
  const auto room = spare.span().first(spare.size() / features.row_bytes() * features.row_bytes());
  for (std::span<const std::byte> tile; !(tile = stream->Take(room)).empty();) {
    resources.monitor.CheckStop();
    const size_t rows = tile.size() / features.row_bytes();
    if (type != features.type) {
      RoundValues({reinterpret_cast<const float*>(tile.data()), rows * features.dim},
                  rounded.data());
      tile = rounded.span();
    }
    for (size_t i = 0; i < columns.size(); ++i) {
      const size_t bytes = columns[i].size() * element;
      CopyStrided(&tile[columns[i].begin * element], features.dim * element, cut.data(), bytes,
                  bytes, rows);
      writers[i].Append(cut.span().first(rows * bytes));
    }
  }
  for (BlockFileWriter& writer : writers) files.push_back(writer.FinishAndOpen());
}

}  // namespace sluice
