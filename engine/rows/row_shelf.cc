#include "engine/rows/row_shelf.h"

#include <algorithm>
#include <utility>

namespace sluice {
namespace {

using portable::Arrival;
using portable::kNoNode;
using portable::kNotShelved;

constexpr uint8_t kMostCredit = 7;

}  // namespace

// A key has only the bits of a node to name a place with.
uint64_t RowShelf::MostRows(const Graph& dataset) {
  return std::min<uint64_t>(dataset.info().nodes, kNotShelved);
}

RowShelf::Footprint RowShelf::FootprintOf(const PartSource& source, const Device& device,
                                          uint64_t rows, uint64_t part_rows) {
  const uint64_t places = ChargeFor<uint32_t>(source.dataset.info().nodes);
  const uint64_t arrivals = ChargeFor<Arrival>(part_rows);
  return {.host = places + ChargeFor<NodeId>(rows) + ChargeFor<uint32_t>(rows) +
                  ChargeFor<uint8_t>(rows) + arrivals + (2 * ChargeFor<NodeId>(part_rows)),
          .device = source.keeper.Footprint(rows) + source.keeper.Footprint(part_rows) + arrivals +
                    ChargeFor<uint32_t>(1) + (device.on_host() ? 0 : places)};
}

RowShelf::RowShelf(BufferManager& host, const PartSource& source, Device& device, uint64_t rows)
    : host_(host),
      source_(source),
      device_(device),
      rows_{.rows = device.Allocate(rows * source.keeper.row_bytes(), "the features"),
            .type = source.keeper.type()},
      places_(host.AllocateArray<uint32_t>(source.dataset.info().nodes, "the parts")),
      damage_(device.Allocate(sizeof(uint32_t), "the parts")),
      nodes_(host.AllocateArray<NodeId>(rows, "the parts")),
      pins_(host.AllocateArray<uint32_t>(rows, "the parts")),
      credit_(host.AllocateArray<uint8_t>(rows, "the parts")) {
  std::ranges::fill(places_, kNotShelved);
  std::ranges::fill(nodes_, kNoNode);
  std::ranges::fill(pins_, 0);
  std::ranges::fill(credit_, 0);
  device.Write(damage_.data, std::as_bytes(pins_.span().first(1)));
  if (device.on_host()) return;
  device_places_ = device.Allocate(places_.span().size_bytes(), "the parts");
  device.Write(device_places_.data, std::as_bytes(places_.span()));
}

// The clock algorithm, with a count in place of its bit.
uint32_t RowShelf::FreePlace() {
  while (true) {
    const uint64_t place = std::exchange(hand_, hand_ + 1 == pins_.size() ? 0 : hand_ + 1);
    if (pins_[place] > 0) continue;
    if (credit_[place] == 0) return place;
    --credit_[place];
  }
}

RowShelf::Delivery RowShelf::Read(Scanner& scanner, Uploader& uploader, uint32_t part) {
  const Range own = source_.parts.nodes(part);
  const Array<NodeId> halo = source_.parts.ReadHalo(scanner, part);
  const uint64_t rows = own.size() + halo.size();
  const auto node_of = [&](uint64_t row) {
    return row < own.size() ? own.begin + row : halo[row - own.size()];
  };
  Delivery delivery{.pinned = host_.AllocateArray<uint32_t>(rows, "the parts")};
  const auto missing = host_.AllocateArray<uint64_t>(rows, "the parts");
  // The rows that are here are pinned first, so that the others do not displace them.
  for (uint64_t row = 0; row < rows; ++row) {
    const uint32_t place = delivery.pinned[row] = places_[node_of(row)];
    if (place == kNotShelved) {
      missing[delivery.count++] = row;
      continue;
    }
    ++pins_[place];
    credit_[place] = std::min<int>(credit_[place] + 1, kMostCredit);
  }
  const auto arrivals = host_.AllocateArray<Arrival>(delivery.count, "the parts");
  for (size_t i = 0; i < arrivals.size(); ++i) {
    const NodeId node = node_of(missing[i]);
    const uint32_t place = delivery.pinned[missing[i]] = FreePlace();
    arrivals[i] = {node, std::exchange(nodes_[place], node), place};
    if (arrivals[i].evicted != kNoNode) places_[arrivals[i].evicted] = kNotShelved;
    places_[node] = place;
    pins_[place] = 1;
  }

  delivery.arrivals = uploader.Allocate(arrivals.span().size_bytes(), "the parts");
  uploader.Copy(delivery.arrivals.data, std::as_bytes(arrivals.span()));
  delivery.rows = source_.keeper.Allocate(uploader, delivery.count);
  source_.keeper.Fill(scanner.resources().pool, uploader, delivery.rows, source_.dataset,
                      [&](const BlockFile& /*features*/, const ByteSink& sink) {
                        source_.parts.ScanSomeFeatures(scanner, part, halo.span(),
                                                       missing.span().first(delivery.count), sink);
                      });
  return delivery;
}

void RowShelf::Unpin(std::span<const uint32_t> places) {
  for (const uint32_t place : places) --pins_[place];
}

void RowShelf::Shelve(const Delivery& delivery) {
  if (delivery.count == 0) return;
  device_.Run(portable::ShelveRows{delivery.count, source_.keeper.row_bytes(),
                                   reinterpret_cast<const Arrival*>(delivery.arrivals.data),
                                   delivery.rows.rows.data, rows_.rows.data,
                                   reinterpret_cast<uint32_t*>(device_places_.data)});
}

void RowShelf::AddTo(const Accumulators& layout, BatchInput& input) const {
  const EdgeKeys edge_keys(places_.size());
  const portable::NamePlaces rename{
      input.destinations(),
      layout.roots,
      input.indptr.placed(),
      const_cast<uint64_t*>(input.keys.placed()),  // NOLINT(cppcoreguidelines-pro-type-const-cast)
      edge_keys,
      places_.size(),
      device_.on_host() ? places_.data() : reinterpret_cast<const uint32_t*>(device_places_.data),
      {reinterpret_cast<uint32_t*>(damage_.data)}};
  device_.Run(portable::EachItem<portable::NamePlaces>{1, input.destinations(), rename});
  rows_.AddTo(device_, layout, edge_keys, input);
}

void RowShelf::CheckDamage() const {
  uint32_t flag = 0;
  device_.Read(std::as_writable_bytes(std::span(&flag, 1)), damage_.data);
  if (flag != 0) FailOutOfRange(source_.dataset.nodes().parts.halo.file());
}

}  // namespace sluice
