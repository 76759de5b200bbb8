#include "engine/rows/column_slices.h"

#include <deque>

#include "engine/kernels/pull.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kCutBuffers = 4;  // The column's buffer is this many times a slice's.

}  // namespace

uint64_t CutSlicesFootprint(uint32_t dim, uint64_t slices, uint64_t buffer_bytes) {
  return (slices * BlockFileWriter::Footprint(buffer_bytes)) +
         ByteStream::Footprint(kCutBuffers * buffer_bytes) +
         (3 * BufferManager::Charge(TileBytes(dim)));
}

std::vector<Column> CutSlices(const Resources& resources, const Column& column,
                              std::span<const Range> slices, FeatureType type,
                              uint64_t buffer_bytes,
                              const std::function<void(uint64_t)>& progress) {
  std::deque<BlockFileWriter> writers;
  while (writers.size() < slices.size()) writers.emplace_back(resources, buffer_bytes);
  const auto allocate = [&] {
    return resources.memory.Allocate(TileBytes(column.width), "slices");
  };
  const Buffer spare = allocate();
  const Buffer rounded = allocate();
  const Buffer cut = allocate();
  const auto stream = StreamOf(resources.memory, column.file(), kCutBuffers * buffer_bytes);
  const uint64_t element = ElementBytes(type);
  const auto room = spare.span().first(RoundDown(spare.size(), column.row_bytes()));
  uint64_t done = 0;
  for (std::span<const std::byte> tile; !(tile = stream->Take(room)).empty();) {
    resources.monitor.CheckStop();
    if (progress) progress(done);
    const size_t rows = tile.size() / column.row_bytes();
    if (type != column.float_type()) {
      RoundValues({reinterpret_cast<const float*>(tile.data()), rows * column.width},
                  rounded.data());
      tile = rounded.span();
    }
    for (size_t i = 0; i < slices.size(); ++i) {
      const size_t bytes = slices[i].size() * element;
      CopyStrided(&tile[slices[i].begin * element], column.width * element, cut.data(), bytes,
                  bytes, rows);
      writers[i].Append(cut.span().first(rows * bytes));
    }
    done += rows;
  }
  std::vector<Column> columns;
  columns.reserve(slices.size());
  for (size_t i = 0; i < slices.size(); ++i) {
    columns.push_back({ElementTypeOf(type), column.rows, static_cast<uint32_t>(slices[i].size()),
                       writers[i].FinishAndOpen()});
  }
  return columns;
}

}  // namespace sluice
