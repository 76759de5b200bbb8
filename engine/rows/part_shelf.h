// The parts that are on one device during an epoch of `--sync mixed`, with their rows and their
// lists. They come in the order that the steps want them, and each is read while earlier ones
// train.
#pragma once

#include <cstdint>
#include <future>
#include <list>
#include <span>
#include <vector>

#include "engine/batch/part_order.h"
#include "engine/rows/part_lists.h"
#include "engine/rows/row_shelf.h"

namespace sluice {

// What some parts take. A row that they share counts once for each.
struct PartsSize {
  PartsSize operator+(PartsSize other) const {
    return {rows + other.rows, list_bytes + other.list_bytes, pin_bytes + other.pin_bytes};
  }
  PartsSize operator-(PartsSize other) const {
    return {rows - other.rows, list_bytes - other.list_bytes, pin_bytes - other.pin_bytes};
  }
  PartsSize AtLeast(PartsSize other) const {
    return {std::max(rows, other.rows), std::max(list_bytes, other.list_bytes),
            std::max(pin_bytes, other.pin_bytes)};
  }
  bool FitsIn(PartsSize room) const {
    return rows <= room.rows && list_bytes <= room.list_bytes && pin_bytes <= room.pin_bytes;
  }

  uint64_t rows = 0;
  uint64_t list_bytes = 0;  // Device memory for their lists.
  uint64_t pin_bytes = 0;   // Host memory for the places of their rows.
};

// The parts of a graph, as shelves page them.
struct PagedParts {
  // `sampled` is the source's data set, or a variant with fewer edges. If `weighted`, its lists are
  // paged with their edges' weights.
  PagedParts(Scanner& scanner, const PartSource& part_source, const Graph& sampled, bool weighted)
      : source(part_source),
        graph(sampled),
        weights(weighted),
        first_edge(FirstEdges(scanner, sampled, part_source.parts)) {}

  Range edges(uint32_t part) const { return {first_edge[part], first_edge[part + 1]}; }
  PartsSize SizeOf(uint32_t part) const;
  // The most that the parts of any `span` consecutive steps take.
  PartsSize PeakOf(std::span<const Stay> stays, uint64_t span) const;

  const PartSource& source;
  const Graph& graph;
  bool weights;
  std::vector<uint64_t> first_edge;
};

class PartShelf {
 public:
  // What a shelf with that `room` takes, beside its scanner and its uploader.
  static RowShelf::Footprint FootprintOf(const PagedParts& parts, const Device& device,
                                         PartsSize room, uint64_t part_rows);

  // `room` holds the parts of any steps that Hold will be given. The references outlive the shelf.
  PartShelf(const Resources& resources, const PagedParts& parts, Device& device, PartsSize room,
            const ScanShape& scan, std::vector<Stay> stays);
  PartShelf(const PartShelf&) = delete;
  PartShelf& operator=(const PartShelf&) = delete;
  ~PartShelf() { stop_.request_stop(); }

  // Returns once the parts of those steps are on the device. Parts of earlier steps may go.
  void Hold(Range steps);

  const RowShelf& rows() const { return rows_; }
  // The lists of the parts that are here, in the order of their nodes. They last until Hold.
  const std::vector<const PartLists*>& lists() const { return lists_; }

  // Adds what was paged to `profile`, once the last steps have been held.
  void Record(Profile& profile) const;

 private:
  struct Paged {
    Stay stay;
    PartLists lists;
    RowShelf::Delivery delivery;
  };

  void DropBefore(uint64_t step);
  void StartNext();
  void FinishNext();

  const PagedParts& parts_;
  PartsSize room_;
  std::vector<Stay> stays_;
  size_t next_ = 0;  // The first of those that has not been started.
  RowShelf rows_;
  std::list<Paged> held_;
  std::vector<const PartLists*> lists_;
  PartsSize used_;  // By the parts that are held, and the one that is coming.
  uint64_t paged_ = 0;
  double wait_seconds_ = 0;
  std::stop_source stop_;
  Scanner scanner_;
  Uploader uploader_;
  std::future<Paged> coming_;  // Last, so that its destructor waits before the rest goes.
};

}  // namespace sluice
