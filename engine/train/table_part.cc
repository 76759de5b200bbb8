#include "engine/train/table_part.h"

#include "engine/device/collectives.h"
#include "engine/link/link_splits.h"
#include "storage/base/fail.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

// What a strategy adds to its least need for servers and for collectives.
constexpr uint64_t kOtherBytes = MiB(32);

UntrainedRows UntrainedRowsOf(const TrainOptions& options) {
  return options.link.split_by == SplitBy::kIds ? UntrainedRows::kZero : UntrainedRows::kRandom;
}

}  // namespace

// A row costs the loader far less than it costs the buffer, so the buffer gets most of the room.
TablePlan::TablePlan(const TrainingJob& job) {
  const TableOptions& options = job.options().table;
  const TableShape shape = job.config.table_shape();
  const SampledJob sampled = job.DescribeShared();
  const uint64_t step_rows = job.devices.list.size() * sampled.hops.back().destinations;
  const uint64_t needed = LeastMemory(job.resources, job.dataset, job.devices.list, sampled).host +
                          (job.servers != nullptr ? kOtherBytes : Collectives::kFootprint);
  const uint64_t available = job.resources.memory.available();
  const uint64_t room = available - std::min(available, needed);
  const auto cost = [&](TableHome home, uint64_t rows) {
    return TableFootprint(shape, home) +
           (home == TableHome::kMemory ? 0 : Lease::Footprint(shape, home, rows));
  };
  const uint64_t on_disk = cost(TableHome::kDisk, step_rows);
  const uint64_t in_memory = cost(TableHome::kMemory, 0);
  const TableHome home = ChooseHome(shape, options, std::max(room, on_disk));
  buffer_rows = step_rows;
  if (home == TableHome::kDisk) {
    const uint64_t allowed = options.memory.value_or(UINT64_MAX) / shape.row_bytes();
    if (allowed < step_rows) {
      Fail(ErrorKind::kBudget,
           "one step may touch {} of the table, but --table-memory is {}; raise it to {}MiB{}",
           FormatBytes(step_rows * shape.row_bytes()), FormatBytes(options.memory.value_or(0)),
           CeilDiv(step_rows * shape.row_bytes(), MiB(1)),
           SmallerBatches(job.options().batch_size));
    }
    const uint64_t share = options.memory ? room : room / 4 * 3;
    buffer_rows = std::max(step_rows, MostWithin(std::min(allowed, shape.rows + step_rows), share,
                                                 [&](uint64_t rows) { return cost(home, rows); }));
  }
  bytes = cost(home, buffer_rows);
  least_bytes =
      home == TableHome::kServers ? bytes : std::min(on_disk, options.memory ? bytes : in_memory);
  report = {
      .home = home,
      .bytes = shape.bytes(),
      .buffer_bytes = (home == TableHome::kMemory ? shape.rows : buffer_rows) * shape.row_bytes()};
}

TablePart::TablePart(TrainingJob& job, const TablePlan& plan, const NetworkOptions& network)
    : job_(job),
      plan_(plan),
      table_(job.resources, job.config.table_shape(), plan.report.home,
             {job.options().table, network, job.ranks, job.config.dataset_digest}) {}

void TablePart::Open(RunProgress& progress, const WarmStart* warm) {
  table_.Open(job_.options().out, progress.table);
  if (job_.links != nullptr && progress.table.checkpoint == 0 && job_.ranks.rank() == 0 &&
      UntrainedRowsOf(job_.options()) == UntrainedRows::kZero) {
    ClearUnlinked();
  }
  if (warm != nullptr)
    progress.warm_nodes = warm->Fill(job_.dataset, table_.table(), {job_.config.nodes});
  job_.ranks.all().Least(0);
  job_.learned = &rows_.emplace(job_.resources, table_.table(), plan_.buffer_rows,
                                job_.options().learned.lr, UntrainedRowsOf(job_.options()));
}

// Such a node is only ever a negative, which would move its random vector and teach it nothing.
void TablePart::ClearUnlinked() {
  BufferManager& memory = job_.resources.memory;
  const TableShape& shape = table_.table().shape();
  Lease lease(memory, table_.table(), MiB(2) / shape.row_bytes());
  size_t waiting = 0;
  const auto clear = [&] {
    lease.Borrow(waiting);
    while (waiting > 0) std::fill_n(lease[--waiting], shape.dim, 0.0F);
    lease.Return();
  };
  const auto counts = StreamOf(memory, *job_.links->popularity(), kLeastStreamBuffer);
  NodeId node = 0;
  for (std::array<float, 2> links{}; counts->ReadValue(links); ++node) {
    if (!IsZero(links)) continue;
    lease.id_space()[waiting++] = node;
    if (waiting == lease.id_space().size()) clear();
  }
  if (waiting > 0) clear();
}

void TablePart::Save(RunProgress& progress, const std::function<void()>& record) {
  job_.learned->Flush();
  table_.Save(progress.table, record);
}

void TablePart::Barrier() {
  job_.learned->Flush();
  job_.ranks.all().Least(0);
}

void TablePart::Scan(const TrainingJob::VectorSink& sink) {
  ScanVectors(job_.resources, table_.table(), {job_.config.nodes}, UntrainedRowsOf(job_.options()),
              sink);
}

}  // namespace sluice
