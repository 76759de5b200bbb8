#include "engine/train/learned_rows.h"

#include <algorithm>

#include "engine/kernels/skip_gram.h"
#include "engine/nn/batch_input.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kTaskRows = 256;

}  // namespace

uint64_t LearnedRows::HostFootprint(const TableShape& shape, uint64_t rows) {
  return ChargeFor<float>(rows * shape.dim);
}

uint64_t LearnedRows::DeviceFootprint(const Device& device, const TableShape& shape,
                                      uint64_t rows) {
  return device.on_host() ? 0 : ChargeFor<float>(rows * shape.dim);
}

LearnedRows::LearnedRows(const Resources& resources, LearnedTable& table, uint64_t buffer_rows,
                         double lr, UntrainedRows untrained)
    : resources_(resources),
      table_(table),
      shape_(table.shape()),
      resident_(table.resident()),
      lr_(static_cast<float>(lr)),
      untrained_(untrained) {
  if (resident_ == nullptr) lease_.emplace(resources.memory, table, buffer_rows);
}

void LearnedRows::Prefetch(std::span<const Batch> batches, Loader& loader) {
  if (!lease_ || instead_ != nullptr) return;
  const bool paged = table_.home() == TableHome::kDisk;
  const auto has = [&](const Batch& batch) {
    return std::ranges::includes(lease_->ids(), batch.frontier);
  };
  if (paged && std::ranges::all_of(batches, has)) return;
  Flush();
  Lease& lease = lease_.value();  // NOLINT(bugprone-unchecked-optional-access)
  const std::span<uint64_t> ids = lease.id_space();
  size_t count = 0;
  size_t distinct = 0;
  const auto drop_repeats = [&] {
    SortKeys(ids.first(count));
    count = distinct = std::unique(ids.data(), ids.data() + count) - ids.data();
  };
  const auto add = [&](const Batch& batch) {
    const std::span<const NodeId> nodes = batch.frontier.span();
    // Sorting again pays only if a good share is new.
    if (count + nodes.size() > ids.size() && count - distinct > count / 16) drop_repeats();
    if (count + nodes.size() > ids.size()) return false;
    std::ranges::copy(nodes, &ids[count]);
    count += nodes.size();
    return true;
  };
  for (const Batch& batch : batches) add(batch);
  if (paged) loader.Preview(add);
  drop_repeats();
  lease.Borrow(count);
}

float* LearnedRows::RowOf(NodeId node) const {
  return lease_ ? (*lease_)[lease_->SlotOf(node)] : resident_ + (node * shape_.stride());
}

// Calls visit(places) on all threads, for the batch's input nodes.
template <typename Visit>
void LearnedRows::ForRows(const Batch& batch, const Visit& visit) const {
  const size_t rows = batch.frontier.size();
  resources_.pool.ParallelFor(CeilDiv(rows, kTaskRows), [&](size_t task, int) {
    visit(Range{task * kTaskRows, std::min((task + 1) * kTaskRows, rows)});
  });
}

ModelInput LearnedRows::InputOf(Device& device, const Batch& batch, bool has_gradient) const {
  ModelInput input = ModelInputOf(batch);
  const std::span<const NodeId> nodes = batch.frontier.span();
  const Accumulators& features = input.gathered;
  const uint32_t dim = shape_.dim;
  const uint32_t width = features.dim + dim;
  input.rows = Value::Leaf(nodes.size(), width,
                           device.Allocate(nodes.size() * width * sizeof(float), "a batch's input"),
                           has_gradient);
  if (features.dim > 0) {
    device.Run(portable::Convert{
        nodes.size(), {features.data, features.row_bytes(), features.dim}, input.rows.floats()});
  }
  const Rows learned = input.rows.floats().From(features.dim);
  const bool in_place = device.on_host() && instead_ == nullptr;
  const auto packed =
      resources_.memory.AllocateArray<float>(in_place ? 0 : nodes.size() * dim, "a batch's input");
  if (instead_ != nullptr) {
    Scanner scanner(resources_, ScanShape::Smallest(instead_->bytes(), resources_.io),
                    Caching::kNever);
    GatherRows(scanner, *instead_, dim * sizeof(float), dim * sizeof(float),
               std::array{RowList{nodes, packed.data()}});
  } else {
    const bool zeroes = !has_gradient && untrained_ == UntrainedRows::kZero;
    const Rows to = in_place ? learned : Rows{packed.data(), dim};
    ForRows(batch, [&](Range some) {
      for (size_t i = some.begin; i < some.end; ++i) {
        std::copy_n(RowOf(nodes[i]), dim, to[i]);
        if (zeroes && shape_.IsInitial(nodes[i], to[i])) std::fill_n(to[i], dim, 0.0F);
      }
    });
  }
  if (in_place) return input;
  DeviceBuffer there{reinterpret_cast<std::byte*>(packed.data())};
  if (!device.on_host()) {
    there = device.Allocate(packed.span().size_bytes(), "a batch's input");
    device.Write(there.data, std::as_bytes(packed.span()));
  }
  device.Run(portable::Convert{nodes.size(), Columns::Of(there.floats(), dim), learned});
  return input;
}

void LearnedRows::Update(Device& device, const Batch& batch, const ModelInput& input,
                         double scale) {
  const std::span<const NodeId> nodes = batch.frontier.span();
  const uint32_t dim = shape_.dim;
  ConstRows gradient = GradientOf(device, input.rows).From(input.gathered.dim);
  Array<float> downloaded;
  if (!device.on_host()) {
    const Value packed = Value::Leaf(
        nodes.size(), dim, device.Allocate(nodes.size() * dim * sizeof(float), "gradients"), false);
    device.Run(portable::Convert{nodes.size(), Columns::Of(gradient, dim), packed.floats()});
    downloaded = Download(device, resources_.memory, packed);
    gradient = {downloaded.data(), dim};
  }
  changed_ = true;
  ForRows(batch, [&, factor = static_cast<float>(-scale)](Range some) {
    std::vector<float> descent(shape_.width());
    for (size_t i = some.begin; i < some.end; ++i) {
      float* const row = RowOf(nodes[i]);
      if (IsZero({row, dim})) continue;
      std::transform(gradient[i], gradient[i] + dim, descent.begin(),
                     [=](float value) { return value * factor; });
      StepRow(shape_, lr_, descent.data(), row);
    }
  });
}

void LearnedRows::EndStep() {
  if (table_.home() == TableHome::kServers) Flush();
}

void LearnedRows::Flush() {
  if (lease_ && changed_) lease_->Return();
  changed_ = false;
}

void LearnedRows::ReadInstead(const BlockFile& vectors) {
  Flush();
  instead_ = &vectors;
}

}  // namespace sluice
