#include "engine/rows/packed_source.h"

#include <algorithm>

#include "engine/kernels/pull.h"
#include "engine/rows/last_hop.h"
#include "engine/rows/scan_profile.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kListBufferShare = 8;

uint64_t ListBufferBytes(const PackingPlan& plan) {
  return std::max(plan.buffer_bytes / kListBufferShare, kLeastStreamBuffer);
}

// Copies the rows of one window out of the pieces of a pass.
class RowCopier {
 public:
  // Calls claim(bytes) before the file grows by that many.
  RowCopier(const Resources& resources, const PackingPlan& plan, const PackedWindow& window,
            const Column& from, const Column& to, std::function<void(uint64_t)> claim)
      : row_bytes_(from.row_bytes()),
        rounds_(from.type != to.type),
        total_(window.row_count() * to.row_bytes()),
        claim_(std::move(claim)),
        threads_(resources.memory.Reserve(2 * kFileThreadBytes, "a writer")),
        nodes_(StreamOf(resources.memory, *window.nodes, ListBufferBytes(plan))),
        writer_(resources, plan.buffer_bytes) {
    Advance();
  }

  void Take(const Piece& piece) {
    for (; row_.begin < piece.end(); Advance()) {
      const Range both{std::max(row_.begin, piece.offset), std::min(row_.end, piece.end())};
      Append(piece.bytes.subspan(both.begin - piece.offset, both.size()));
      if (row_.end > piece.end()) return;
    }
  }

  std::unique_ptr<BlockFile> Finish() { return writer_.FinishAndOpen(); }

 private:
  void Advance() {
    NodeId node = 0;
    row_ = nodes_->ReadValue(node) ? Range{node * row_bytes_, (node + 1) * row_bytes_}
                                   : Range{UINT64_MAX, UINT64_MAX};
  }

  void Append(std::span<const std::byte> bytes) {
    if (writer_.bytes() + bytes.size() > allowed_) {
      const uint64_t before = std::exchange(allowed_, std::min(total_, allowed_ + MiB(1)));
      claim_(BlockFile::BytesOnDisk(allowed_) - BlockFile::BytesOnDisk(before));
    }
    if (!rounds_) writer_.Append(bytes);
    while (rounds_ && !bytes.empty()) {
      const size_t size = std::min(bytes.size() / 2, writer_.Space().size());
      RoundValues({reinterpret_cast<const float*>(bytes.data()), size / 2}, writer_.Space().data());
      writer_.Advance(size);
      bytes = bytes.subspan(2 * size);
    }
  }

  uint64_t row_bytes_;
  bool rounds_;
  uint64_t total_;
  uint64_t allowed_ = 0;
  std::function<void(uint64_t)> claim_;
  Reservation threads_;
  std::unique_ptr<ByteStream> nodes_;
  BlockFileWriter writer_;
  Range row_;  // The bytes of the next wanted row.
};

}  // namespace

uint64_t PackedSource::Footprint(const PackingPlan& plan) {
  const uint64_t copier = BlockFileWriter::Footprint(plan.buffer_bytes) +
                          ByteStream::Footprint(ListBufferBytes(plan)) + (2 * kFileThreadBytes);
  return plan.scan.Footprint() + (plan.most_windows * copier) +
         PackedWindow::Footprint(plan.buffer_bytes);
}

PackedSource::PackedSource(RowContext context, const PackingPlan& plan)
    : context_(std::move(context)),
      plan_(plan),
      packed_{.type = ElementTypeOf(context_.plan.input.KeptType(context_.column.float_type())),
              .width = context_.column.width},
      set_aside_(context_.sink.Acquire(context_.plan.bytes -
                                       (plan.delivered * context_.plan.batch_bytes))),
      scratch_(plan.scratch_bytes),
      reader_(context_.resources(), plan.scan, Caching::kNever),
      thread_(context_.sink) {}

uint64_t PackedSource::Lookahead(size_t admitted, uint64_t /*left*/) {
  return admitted < plan_.sampled ? plan_.lookahead : 0;
}

bool PackedSource::Admit(const Batch& batch, size_t admitted) {
  std::ignore = context_.CostOf(batch);  // It checks the batch against the manifest.
  return admitted < plan_.sampled;
}

uint64_t PackedSource::RowBytesOf(const PackedWindow& window) const {
  return BlockFile::BytesOnDisk(window.row_count() * packed_.row_bytes());
}

uint64_t PackedSource::WaitingBytes(bool with_rows) const {
  uint64_t bytes = 0;
  for (const PackedWindow& window : waiting_)
    bytes += window.SampleBytes() + (with_rows ? RowBytesOf(window) : 0);
  return bytes;
}

void PackedSource::Fill(std::span<Batch> window) {
  const ScanTimer timer(context_.scanner);
  SortBySource(context_.scanner, context_.graph, context_.last_hop, window);
  timer.AddTo(context_.sink.profile, kSamplingStage);
  Permit room = thread_.Acquire(scratch_, plan_.sample_bytes);
  for (size_t first = 0; first < window.size(); first += plan_.window) {
    PackedWindow& packed = waiting_.emplace_back(
        context_.resources(), context_.edge_keys(),
        window.subspan(first, std::min(plan_.window, window.size() - first)), plan_.buffer_bytes);
    packed.scratch = room.Split(packed.SampleBytes());
  }
  room = {};
  const auto can_sample_more = [&] {
    return waiting_.size() < plan_.most_windows &&
           WaitingBytes(/*with_rows=*/true) + plan_.sample_bytes <= plan_.scratch_bytes;
  };
  while (!waiting_.empty() && context_.least(can_sample_more() ? 1 : 0) == 0) PackRound();
}

void PackedSource::Finish() {
  while (!waiting_.empty()) PackRound();
  thread_.Wait();
  RecordStorage(reader_, context_.sink.profile);
}

// A round's windows fit the scratch space together, beside the samples of any that are left over.
// So whatever the round waits for is held by the round before, which needs nothing to finish.
void PackedSource::PackRound() {
  size_t count = 1;
  for (uint64_t bytes = WaitingBytes(/*with_rows=*/false) + RowBytesOf(waiting_.front());
       count < std::min<size_t>(waiting_.size(), plan_.most_windows); ++count) {
    bytes += RowBytesOf(waiting_[count]);
    if (bytes > plan_.scratch_bytes) break;
  }
  const auto round = std::make_shared<Round>();
  for (count = context_.least(count); round->size() < count; waiting_.pop_front())
    round->push_back(std::move(waiting_.front()));
  CopyRows(*round);
  thread_.Start([this, round](const BatchSink& sink) {
    reader_.StopOn(sink.stop);
    for (PackedWindow& window : *round) Deliver(std::move(window), sink);
  });
}

// Copying waits for the disk, so it does not run on the pool, whose threads compute needs.
void PackedSource::CopyRows(Round& round) {
  const BlockFile& file = context_.column.file();
  const ScanTimer timer(context_.scanner);
  std::deque<RowCopier> copiers;
  for (PackedWindow& window : round) {
    copiers.emplace_back(
        context_.resources(), plan_, window, context_.column, packed_,
        [&](uint64_t bytes) { window.scratch.Merge(thread_.Acquire(scratch_, bytes)); });
  }
  const auto copy = [&](std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      for (RowCopier& copier : copiers) copier.Take(piece);
    }
  };
  context_.scanner.Scan(file, BlockSet({0, file.bytes()}), copy, Caching::kNever);
  for (size_t i = 0; i < round.size(); ++i)
    round[i].rows = {packed_.type, round[i].row_count(), packed_.width, copiers[i].Finish()};
  timer.AddTo(context_.sink.profile, kGatherStage);
  ++context_.sink.profile.packing_passes;
}

// Each batch takes the most that any may, since the plan has room for just that.
void PackedSource::Deliver(PackedWindow window, const BatchSink& sink) {
  BufferManager& memory = context_.resources().memory;
  Permit permit = sink.Acquire(window.count * context_.plan.batch_bytes);
  std::vector<Batch> batches = window.ReadBatches(memory, plan_.buffer_bytes);
  for (Batch& batch : batches) batch.input().AllocateSums(memory, context_.plan.input);
  AggregateRows(reader_, window.rows, context_.edge_keys(), RequestsFor(batches), sink.profile,
                {.whole = true});
  ++sink.profile.windows;
  ++sink.profile.packed_windows;
  sink.profile.packed_bytes += window.rows.bytes();
  sink.profile.largest_window = std::max<uint64_t>(sink.profile.largest_window, window.count);
  for (Batch& batch : batches) {
    batch.input().DropEdges();
    sink.queue.Push(permit.Split(context_.plan.batch_bytes), std::move(batch));
  }
}

}  // namespace sluice
