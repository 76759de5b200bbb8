#include "engine/train/learned_rows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/kernels/skip_gram.h"
#include "engine/nn/batch_input.h"
#include "storage/scan/gather.h"
#include "storage/sort/key_sort.h"

namespace sluice {
namespace {

constexpr size_t kTaskRows = 256;

// A team of one thread, whose sums are a warp's to the bit. See kernels/portable/team.h.
struct WarpOrder {
  static constexpr size_t kLanes = portable::Warp<int>::kSize;

  template <typename Body>
  void For(size_t count, const Body& body) const {
    for (size_t i = 0; i < count; ++i) body(i);
  }

  template <typename Body>
  void Once(const Body& body) const {
    body();
  }

  template <typename Term>
  float Sum(size_t count, const Term& term) const {
    std::array<float, kLanes> sums{};
    for (size_t first = 0; first < count; first += kLanes)
      For(std::min(count - first, kLanes), [&](size_t lane) { sums[lane] += term(first + lane); });
    for (size_t apart = kLanes / 2; apart > 0; apart /= 2)
      For(apart, [&](size_t lane) { sums[lane] += sums[lane + apart]; });
    return sums[0];
  }
};

// A batch's input nodes on its device. They are sent there unless the device has sampled them.
struct PlacedNodes {
  PlacedNodes(Device& device, const Batch& batch) : nodes(batch.frontier.placed()) {
    if (nodes != batch.frontier.data()) return;
    sent = device.Allocate(batch.frontier.span().size_bytes(), "a batch's input");
    device.Write(sent.data, std::as_bytes(batch.frontier.span()));
    nodes = reinterpret_cast<const NodeId*>(sent.data);
  }

  const NodeId* nodes;
  DeviceBuffer sent;
};

}  // namespace

uint64_t LearnedRows::HostFootprint(const TableShape& shape, uint64_t rows) {
  return ChargeFor<float>(rows * shape.dim);
}

uint64_t LearnedRows::DeviceFootprint(const Device& device, const TableShape& shape,
                                      uint64_t rows) {
  return device.on_host() ? 0 : ChargeFor<float>(rows * shape.dim);
}

uint64_t LearnedRows::KeptFootprint(const TableShape& shape, uint64_t rows) {
  return BufferManager::Charge(shape.bytes()) + ChargeFor<NodeId>(rows);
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

void LearnedRows::KeepOn(Device& device) {
  kept_ = device.Allocate(shape_.bytes(), "the table");
  device.Write(kept_.data, {reinterpret_cast<const std::byte*>(resident_), shape_.bytes()});
  keeper_ = &device;
}

void LearnedRows::Prefetch(std::span<const Batch> batches, Loader* loader,
                           const RowPreview& preview) {
  if (!lease_ || instead_ != nullptr) return;
  const bool paged = table_.home() == TableHome::kDisk;
  const auto has = [&](const Batch& batch) {
    return std::ranges::all_of(batch.frontier, [ids = lease_->ids()](NodeId node) {
      return std::ranges::binary_search(ids, node);
    });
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
  const auto add = [&](std::span<const NodeId> nodes) {
    // Sorting again pays only if a good share is new.
    if (count + nodes.size() > ids.size() && count - distinct > count / 16) drop_repeats();
    if (count + nodes.size() > ids.size()) return false;
    std::ranges::copy(nodes, &ids[count]);
    count += nodes.size();
    return true;
  };
  for (const Batch& batch : batches) add(batch.frontier.span());
  const bool previewed = paged && preview && preview(batches.front(), ids.size(), add);
  if (paged && !previewed && loader != nullptr)
    loader->Preview([&](const Batch& batch) { return add(batch.frontier.span()); });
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
  const size_t rows = batch.frontier.size();
  const Accumulators& features = input.gathered;
  const uint32_t width = features.dim + shape_.dim;
  input.rows = Value::Leaf(
      rows, width, device.Allocate(rows * width * sizeof(float), "a batch's input"), has_gradient);
  if (features.dim > 0) {
    device.Run(portable::Convert{
        rows, {features.data, features.row_bytes(), features.dim}, input.rows.floats()});
  }
  const Rows learned = input.rows.floats().From(features.dim);
  const bool zeroes = !has_gradient && untrained_ == UntrainedRows::kZero && instead_ == nullptr;
  if (kept()) {
    const PlacedNodes placed(device, batch);
    const ConstRows table{kept_.floats(), instead_ == nullptr ? shape_.stride() : shape_.dim};
    device.Run(portable::TakeTableRows{rows, placed.nodes, shape_, table, zeroes, learned});
  } else {
    SendRows(device, batch, zeroes, learned);
  }
  return input;
}

void LearnedRows::SendRows(Device& device, const Batch& batch, bool zeroes, Rows out) const {
  const std::span<const NodeId> nodes = batch.frontier.span();
  const uint32_t dim = shape_.dim;
  const bool in_place = device.on_host() && instead_ == nullptr;
  const auto packed =
      resources_.memory.AllocateArray<float>(in_place ? 0 : nodes.size() * dim, "a batch's input");
  if (instead_ != nullptr) {
    Scanner scanner(resources_, ScanShape::Smallest(instead_->bytes(), resources_.io),
                    Caching::kNever);
    GatherRows(scanner, *instead_, dim * sizeof(float), dim * sizeof(float),
               std::array{RowList{nodes, packed.data()}});
  } else {
    const Rows to = in_place ? out : Rows{packed.data(), dim};
    ForRows(batch, [&](Range some) {
      for (size_t i = some.begin; i < some.end; ++i) {
        std::copy_n(RowOf(nodes[i]), dim, to[i]);
        if (zeroes && shape_.IsInitial(nodes[i], to[i])) std::fill_n(to[i], dim, 0.0F);
      }
    });
  }
  if (in_place) return;
  DeviceBuffer there{reinterpret_cast<std::byte*>(packed.data())};
  if (!device.on_host()) {
    there = device.Allocate(packed.span().size_bytes(), "a batch's input");
    device.Write(there.data, std::as_bytes(packed.span()));
  }
  device.Run(portable::Convert{nodes.size(), Columns::Of(there.floats(), dim), out});
}

void LearnedRows::Update(Device& device, const Batch& batch, const ModelInput& input,
                         double scale) {
  const BatchArray<NodeId>& nodes = batch.frontier;
  const uint32_t dim = shape_.dim;
  const ConstRows gradient = GradientOf(device, input.rows).From(input.gathered.dim);
  const portable::RowOptimiser optimiser{shape_.optimiser, dim, shape_.width(), lr_,
                                         static_cast<float>(scale)};
  const auto trains = [&](NodeId node) { return node < frozen_.begin || node >= frozen_.end; };
  changed_ = true;
  if (kept()) {
    const PlacedNodes placed(device, batch);
    device.Run(portable::StepTableRows{nodes.size(),
                                       placed.nodes,
                                       gradient,
                                       optimiser,
                                       {kept_.floats(), shape_.stride()},
                                       frozen_.begin,
                                       frozen_.end});
  } else if (!device.on_host()) {
    const Value packed = Value::Leaf(
        nodes.size(), dim, device.Allocate(nodes.size() * dim * sizeof(float), "gradients"), false);
    device.Run(portable::Convert{nodes.size(), Columns::Of(gradient, dim), packed.floats()});
    const Array<float> downloaded = Download(device, resources_.memory, packed);
    ForRows(batch, [&](Range some) {
      for (size_t i = some.begin; i < some.end; ++i) {
        if (trains(nodes[i])) optimiser.Step(&downloaded[i * dim], RowOf(nodes[i]), WarpOrder());
      }
    });
  } else {
    ForRows(batch, [&, factor = -optimiser.scale](Range some) {
      std::vector<float> descent(shape_.width());
      for (size_t i = some.begin; i < some.end; ++i) {
        float* const row = RowOf(nodes[i]);
        if (!trains(nodes[i]) || IsZero({row, dim})) continue;
        std::transform(gradient[i], gradient[i] + dim, descent.begin(),
                       [=](float value) { return value * factor; });
        StepRow(shape_, lr_, descent.data(), row);
      }
    });
  }
}

void LearnedRows::EndStep() {
  if (table_.home() == TableHome::kServers) Flush();
}

void LearnedRows::Flush() {
  if (lease_ && changed_) lease_->Return();
  if (kept() && changed_)
    keeper_->Read({reinterpret_cast<std::byte*>(resident_), shape_.bytes()}, kept_.data);
  changed_ = false;
}

void LearnedRows::ReadInstead(const BlockFile& vectors) {
  Flush();
  instead_ = &vectors;
  if (!kept()) return;
  Scanner scanner(resources_, ScanShape::Smallest(vectors.bytes(), resources_.io), Caching::kNever);
  std::byte* to = kept_.data;
  ScanBytes(scanner, vectors, {0, vectors.bytes()}, [&](std::span<const std::byte> bytes) {
    keeper_->Write(std::exchange(to, to + bytes.size()), bytes);
  });
}

}  // namespace sluice
