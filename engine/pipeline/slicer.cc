#include "engine/pipeline/slicer.h"

#include <algorithm>
#include <deque>

#include "engine/kernels/pull.h"
#include "engine/pipeline/last_hop.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kSliceTileBytes = KiB(64);  // Of the rows that are cut or joined at once.
constexpr uint64_t kSliceWriteBuffers = 4;

// Holds a tile of the features or of a batch's input, and a slice of it.
uint64_t SliceTileBytes(uint32_t dim) { return std::max(kSliceTileBytes, 2 * dim * sizeof(float)); }

void CopyStrided(const std::byte* from, size_t from_step, std::byte* to, size_t to_step,
                 size_t bytes, size_t rows) {
  constexpr size_t kPiece = 32;  // A copy of a known size is not a call.
  const size_t whole = RoundDown(bytes, kPiece);
  for (; rows > 0; --rows, from += from_step, to += to_step) {
    for (size_t at = 0; at < whole; at += kPiece) std::memcpy(to + at, from + at, kPiece);
    if (whole < bytes) std::memcpy(to + whole, from + whole, bytes - whole);
  }
}

}  // namespace

uint64_t ColumnSlices::Footprint(const DatasetInfo& info, const SlicingPlan& plan) {
  const uint64_t wide = kSliceWriteBuffers * plan.buffer_bytes;
  return (CeilDiv(info.feature_dim, plan.columns) * BlockFileWriter::Footprint(plan.buffer_bytes)) +
         BlockFileWriter::Footprint(wide) +
         (3 * BufferManager::Charge(SliceTileBytes(info.feature_dim)));
}

ColumnSlices::ColumnSlices(const Resources& resources, const StoredDataset& dataset,
                           const LoaderPlan& plan, const SlicingPlan& slicing)
    : type(plan.input.KeptType(dataset.info().feature_type)) {
  const RowTable features = RowTable::FeaturesOf(dataset);
  std::deque<BlockFileWriter> writers;
  for (uint64_t first = 0; first < features.dim; first += slicing.columns) {
    columns.push_back({first, std::min<uint64_t>(first + slicing.columns, features.dim)});
    writers.emplace_back(resources, slicing.buffer_bytes);
  }
  const auto allocate = [&] {
    return resources.memory.Allocate(SliceTileBytes(features.dim), "slices");
  };
  const Buffer spare = allocate();
  const Buffer rounded = allocate();
  const Buffer cut = allocate();
  const auto stream =
      StreamOf(resources.memory, *features.file, kSliceWriteBuffers * slicing.buffer_bytes);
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

Slicer::Slicer(const StoredDataset& dataset, const LoaderPlan& plan, const SlicingPlan& slicing,
               std::optional<ColumnSlices>& slices, Scanner& scanner, const BatchSpec& spec,
               uint64_t first)
    : dataset_(dataset),
      plan_(plan),
      slicing_(slicing),
      slices_(slices),
      scanner_(scanner),
      sampler_(dataset, plan, scanner, spec, first, slicing.lookahead) {}

void Slicer::Run(BatchQueue& queue, const std::stop_token& stop, Profile& profile) {
  queue.Claim(plan_.window_bytes - (slicing_.delivered * slicing_.batch_bytes), stop);
  const ScanTimer timer(scanner_);
  const ColumnSlices& slices =
      slices_ ? *slices_ : slices_.emplace(scanner_.resources(), dataset_, plan_, slicing_);
  timer.AddTo(profile, &Profile::gather_seconds);
  RunRounds(
      scanner_, stop, profile,
      [&](const std::stop_token&, Profile& making) { return MakeRound(slices, making); },
      [&](Round round) { Deliver(slices, std::move(round), queue, stop, profile); });
}

Slicer::Round Slicer::MakeRound(const ColumnSlices& slices, Profile& profile) {
  if (sampler_.done()) return {};
  const Resources& resources = scanner_.resources();
  const uint64_t row_bytes = plan_.input.Slice(slicing_.columns).row_bytes();
  const ScanTimer sampling(scanner_);
  uint64_t count = 0;
  uint64_t bytes = 0;
  Round round{sampler_.Take([&](const SampledBatch& sample, const BatchCost& cost) {
    bytes += cost.inner + cost.last_hop + BufferManager::Charge(sample.frontier.size() * row_bytes);
    return ++count <= slicing_.most_batches && bytes <= slicing_.round_bytes;
  })};
  sampling.AddTo(profile, &Profile::sampling_seconds);

  std::vector<RowRequest> requests;
  for (Batch& batch : round.batches) {
    AllocateInput(resources.memory, plan_.input.Slice(slicing_.columns), batch);
    requests.push_back(RequestFor(batch, batch.sample.keys(), batch.sample.factors));
  }
  for (size_t i = 0; i < slices.files.size(); ++i) {
    const auto dim = static_cast<uint32_t>(slices.columns[i].size());
    for (RowRequest& request : requests) request.into.dim = dim;
    AggregateRows(scanner_, {slices.files[i].get(), dim, slices.type, /*once=*/true},
                  EdgeKeys(dataset_.info().nodes), requests, profile);
    const Stopwatch writing;
    BlockFileWriter writer(resources, kSliceWriteBuffers * slicing_.buffer_bytes);
    for (const RowRequest& request : requests)
      writer.Append({request.into.data, request.into.rows * request.into.row_bytes()});
    round.inputs.push_back(writer.FinishAndOpen());
    profile.disk_wait_seconds += writing.Seconds();
  }
  for (Batch& batch : round.batches) {
    batch.storage = {};
    DropLastHop(batch.sample);
  }
  ++profile.packing_passes;
  return round;
}

void Slicer::Deliver(const ColumnSlices& slices, Round round, BatchQueue& queue,
                     const std::stop_token& stop, Profile& profile) const {
  BufferManager& memory = scanner_.resources().memory;
  std::vector<std::unique_ptr<ByteStream>> streams;
  for (const auto& file : round.inputs) {
    streams.push_back(StreamOf(memory, *file, slicing_.buffer_bytes));
    profile.packed_bytes += file->bytes();
    profile.bytes_read += file->bytes();
  }
  const Buffer spare = memory.Allocate(SliceTileBytes(plan_.input.dim), "slices");
  const size_t step = plan_.input.row_bytes();
  const size_t root_bytes = plan_.input.roots ? ElementBytes(plan_.input.root_type()) : 0;
  for (Batch& batch : round.batches) {
    queue.Claim(slicing_.batch_bytes, stop);
    AllocateInput(memory, plan_.input, batch);
    for (size_t first = 0, rows = 0; first < batch.input.rows; first += rows) {
      rows = std::min(spare.size() / step, batch.input.rows - first);
      std::byte* const sums = batch.input.data + (first * step);
      std::byte* const roots = sums + (plan_.input.dim * sizeof(float));
      for (size_t i = 0; i < streams.size(); ++i) {
        const Range columns = slices.columns[i];
        const size_t from_step = plan_.input.Slice(columns.size()).row_bytes();
        const size_t sum_bytes = columns.size() * sizeof(float);
        const std::byte* const from = streams[i]->Take(spare.span().first(rows * from_step)).data();
        CopyStrided(from, from_step, sums + (columns.begin * sizeof(float)), step, sum_bytes, rows);
        CopyStrided(from + sum_bytes, from_step, roots + (columns.begin * root_bytes), step,
                    columns.size() * root_bytes, rows);
      }
    }
    queue.Push({.batch = std::move(batch), .claimed = slicing_.batch_bytes});
  }
  ++profile.windows;
  ++profile.packed_windows;
  profile.largest_window = std::max<uint64_t>(profile.largest_window, round.batches.size());
}

}  // namespace sluice
