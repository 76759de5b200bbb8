// What every step of partitioning works with.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "engine/partition/balance.h"
#include "engine/partition/grain.h"
#include "storage/base/keyed_random.h"
#include "storage/scan/scanner.h"

namespace sluice::partition {

// A finished file, as steps hand to one another. An assignment is a Part for each node.
using Saved = std::shared_ptr<const BlockFile>;

// The sizes that decide a job's memory. A *link* is an undirected edge seen from one of its ends.
struct Sizes {
  // The bytes held for sorting: a chunk, but no less than the disk needs to stream well.
  uint64_t sort_bytes() const { return std::max(chunk_links * sizeof(uint64_t), MiB(4)); }

  uint64_t batch_nodes() const { return grain.batch_links / 2; }  // The most nodes in a Batch.
  uint32_t weight_bits() const { return 64 * constraints; }
  uint64_t link_bytes() const { return weighted ? 2 * sizeof(Node) : sizeof(Node); }

  // The most nodes and links in a window that spans `batches`.
  uint64_t WindowNodes(uint64_t batches) const { return std::min(nodes, batches * batch_nodes()); }
  uint64_t WindowLinks(uint64_t batches) const {
    return std::min(links, batches * grain.batch_links);
  }

  template <typename T>
  uint64_t PerNode() const {
    return ChargeFor<T>(nodes + 1);
  }

  uint64_t nodes = 0;
  uint64_t links = 0;  // The links. This and max_degree may be upper bounds.
  uint64_t max_degree = 0;
  bool weighted = false;  // Whether links carry weights.
  uint64_t chunk_links = 0;
  uint32_t parts = 0;
  size_t constraints = 1;
  int threads = 1;
  Grain grain;
};

// What a step takes beside the scanner and one writer.
struct Needs {
  uint64_t memory = 0;
  // METIS's bytes. They stay reserved, since the allocator may keep what is freed.
  uint64_t metis = 0;
  uint64_t scratch = 0;  // An estimate of the scratch space, in bytes.
};

struct Job {
  template <typename T>
  Array<T> NewArray(size_t count) const {
    return resources.memory.AllocateArray<T>(count, "partitioning");
  }
  template <typename T>
  Array<T> NewArray(size_t count, const T& value) const {
    Array<T> array = NewArray<T>(count);
    std::ranges::fill(array, value);
    return array;
  }
  // Reads the whole of a file of values.
  template <typename T>
  Array<T> Load(const BlockFile& file) const {
    Array<T> array = NewArray<T>(file.bytes() / sizeof(T));
    if (array.size() > 0) scanner.Read(file, 0, std::as_writable_bytes(array.span()));
    return array;
  }
  // Writes `values` to scratch space.
  template <typename T>
  std::unique_ptr<BlockFile> Save(std::span<T> values) const {
    BlockFileWriter writer(resources, kWriteBufferBytes);
    writer.AppendValues(values);
    return writer.FinishAndOpen();
  }

  // Notes that a graph of `links` is in memory, for the report.
  void Hold(uint64_t links) const { most_links_held = std::max(most_links_held, links); }

  static constexpr uint64_t kWriteBufferBytes = KiB(512);

  const Resources& resources;
  Scanner& scanner;
  Sizes sizes;
  Balance balance;
  RandomKey key;
  uint64_t& most_links_held;
};

}  // namespace sluice::partition
