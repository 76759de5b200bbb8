#include "engine/train/input_table.h"

#include "engine/device/collectives.h"
#include "engine/run/agreement.h"
#include "engine/run/given_vectors.h"
#include "engine/train/part_mixer.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

// What a strategy adds to its least need for servers and for collectives.
constexpr uint64_t kOtherBytes = MiB(32);

UntrainedRows UntrainedRowsOf(const TrainOptions& options) {
  return options.link.split_by == SplitBy::kIds ? UntrainedRows::kZero : UntrainedRows::kRandom;
}

// Puts the vectors that `produce` gives, in order of node, into the table. An empty one stands for
// zeros.
void WriteVectors(BufferManager& memory, LearnedTable& table,
                  const std::function<void(const GivenVectors::Visitor&)>& produce) {
  const size_t dim = table.shape().dim;
  Lease lease(memory, table, std::max<uint64_t>(MiB(1) / table.shape().row_bytes(), 1));
  const std::span<uint64_t> nodes = lease.id_space();
  const auto vectors = memory.AllocateArray<float>(nodes.size() * dim, "given vectors");
  size_t waiting = 0;
  const auto flush = [&] {
    lease.Borrow(waiting);
    for (size_t i = 0; i < waiting; ++i) std::copy_n(&vectors[i * dim], dim, lease[i]);
    lease.Return();
    waiting = 0;
  };
  produce([&](NodeId node, std::span<const float> vector) {
    if (waiting == nodes.size()) flush();
    const std::span<float> to = vectors.span().subspan(waiting * dim, dim);
    std::fill(std::ranges::copy(vector, to.begin()).out, to.end(), 0.0F);
    nodes[waiting++] = node;
  });
  if (waiting > 0) flush();
}

}  // namespace

// A row costs the loader far less than it costs the buffer, so the buffer gets most of the room.
TablePlan::TablePlan(const TrainingJob& job) {
  const TableOptions& options = job.options().table;
  const TableShape shape = job.config.table_shape();
  const SampledJob sampled = job.DescribeShared();
  const uint64_t step_rows = job.devices.list.size() * sampled.hops.back().destinations;
  const LeastMemory least(job.resources, job.dataset, job.devices.list, sampled);
  const uint64_t needed = least.host +
                          (job.servers != nullptr ? kOtherBytes : Collectives::kFootprint) +
                          (job.mixes ? PartMixer::Footprint(job, /*table_on_disk=*/true) : 0);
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

  const Device& device = job.devices.first();
  const uint64_t kept = LearnedRows::KeptFootprint(shape, step_rows);
  // A plan with servers has needs of its own on the device.
  if (home == TableHome::kMemory && !device.on_host() && job.devices.list.size() == 1 &&
      job.servers == nullptr && least.device + kept <= device.memory().available()) {
    device_bytes = kept;
    least_device_budget = device.memory().BudgetFor(least.device);
  }
}

InputTable::InputTable(const TrainingJob& job, const TablePlan& plan, const NetworkOptions& network)
    : job_(job),
      plan_(plan),
      table_(job.resources, job.config.table_shape(), plan.report.home,
             {job.options().table, network, job.ranks, job.config.dataset_digest}),
      best_(job, kInputVectors, job.options().learned.dim) {}

void InputTable::Open(RunProgress& progress, const WarmStart* warm) {
  table_.Open(job_.options().out, progress.table);
  if (progress.table.checkpoint == 0 && job_.is_root()) job_.task->InitialiseTable(table_.table());
  if (progress.table.checkpoint == 0) FillTable(progress, warm);
  job_.ranks.all().Least(0);
  rows_ = std::make_unique<LearnedRows>(job_.resources, table_.table(), plan_.buffer_rows,
                                        job_.options().learned.lr, UntrainedRowsOf(job_.options()));
  rows_->Freeze(job_.config.frozen);
  if (plan_.device_bytes > 0) rows_->KeepOn(job_.devices.first());
}

// What a parent has trained replaces the given vectors, unless those are frozen. A frozen node that
// has no vector from either gets zeros, since it could not learn its random one away.
void InputTable::FillTable(RunProgress& progress, const WarmStart* warm) {
  LearnedTable& table = table_.table();
  const Range frozen = job_.config.frozen;
  std::optional<GivenVectors> given;
  if (!job_.options().link.given.empty()) given.emplace(job_.dataset, job_.options());
  const bool given_wins = given && frozen.size() > 0 && frozen.begin == given->nodes().begin;
  if (frozen.size() > 0) {
    WriteVectors(job_.resources.memory, table, [&](const GivenVectors::Visitor& write) {
      for (NodeId node = frozen.begin; node < frozen.end; ++node) write(node, {});
    });
  }
  const auto take_given = [&] {
    WriteVectors(job_.resources.memory, table, [&](const GivenVectors::Visitor& write) {
      given->Visit(job_.resources.memory, [&](NodeId node, std::span<const float> vector) {
        if (!vector.empty()) write(node, vector);
      });
    });
  };
  if (given && !given_wins) take_given();
  if (warm != nullptr) progress.warm_nodes = warm->Fill(job_.dataset, table, {job_.config.nodes});
  if (given_wins) take_given();
}

void InputTable::Save(RunProgress& progress, const std::function<void()>& record) {
  rows_->Flush();
  table_.Save(progress.table, record);
}

void InputTable::Barrier() {
  rows_->Flush();
  job_.ranks.all().Least(0);
}

void InputTable::KeepBest(const RunProgress& progress, RunVectors& kept) {
  const auto write = [&](BlockFileWriter& writer) {
    Scan([&](std::span<const float> values) { writer.AppendValues(values); });
  };
  best_.Replace(write, progress, kept);
}

std::string InputTable::Digest() {
  uint64_t hash = 0;
  if (job_.is_root())
    Scan([&](std::span<const float> values) { hash = Hash(std::as_bytes(values), hash); });
  return FromRankZero(job_.ranks.all(), HexDigest(hash));
}

void InputTable::Scan(const VectorSink& sink) {
  ScanVectors(job_.resources, table_.table(), {job_.config.nodes}, UntrainedRowsOf(job_.options()),
              sink);
}

}  // namespace sluice
