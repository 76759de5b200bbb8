// The order of an epoch's examples with `--sync mixed`: a shuffle under which every step draws on a
// few parts, and goes on drawing on them until they are used up.
//
// The parts are shuffled and laid end to end, each with its own examples shuffled. That line is cut
// into *slots* of equal length, and a step takes its next few examples from each slot. With parts
// A to D of 6, 4, 4 and 2 examples, two slots and a batch size of 4:
//
//   step     0     1     2     3
//   slot 0   A A   A A   A A   B B
//   slot 1   B B   C C   C C   D D
//
// A *column* is a place within a step. Each slot has the same columns in every step, so a device
// that takes the same share of every step meets only the parts of its own slots. Slots start at
// different places in their first parts, and wrap round, so they do not all change parts at once.
#pragma once

#include <cstdint>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/base/keyed_random.h"
#include "storage/parts/stored_parts.h"

namespace sluice {

// Where the parts lie. Each vector has an entry for each part, and then the total.
struct PartLayout {
  static uint64_t Footprint(uint32_t parts) { return uint64_t{16} * (parts + 1); }

  // For the data set's training nodes; or for `links`, a file of src, relation and dst in the order
  // of dst. A link belongs to the part of its dst.
  explicit PartLayout(const StoredParts& parts);
  PartLayout(BufferManager& memory, const StoredParts& parts, const BlockFile& links,
             uint32_t id_bytes);
  PartLayout(std::vector<uint64_t> nodes, std::vector<uint64_t> examples)
      : first_node(std::move(nodes)), first_example(std::move(examples)) {}

  uint32_t size() const { return first_node.size() - 1; }
  Range nodes(uint32_t part) const { return {first_node[part], first_node[part + 1]}; }
  Range examples(uint32_t part) const { return {first_example[part], first_example[part + 1]}; }

  std::vector<uint64_t> first_node;
  std::vector<uint64_t> first_example;  // Places in the list of training examples.
};

// Some consecutive steps that draw on one part.
struct Stay {
  uint32_t part = 0;
  Range steps;
};

// The key of an epoch's order, given that of its batches.
constexpr RandomKey PartOrderKey(RandomKey batches) { return batches.With(UINT64_MAX); }

class PartOrder {
 public:
  // The heap memory that an order and one list of its stays take, in bytes.
  static uint64_t Footprint(uint32_t parts) { return uint64_t{192} * parts; }

  // There are at most `mix` slots. `parts` has some examples, and outlives the order.
  PartOrder(const PartLayout& parts, uint32_t batch_size, uint32_t mix, RandomKey key);

  uint32_t mix() const { return mix_; }

  // The example that comes at that position of the epoch, as a place in the list of examples.
  uint64_t ExampleAt(uint64_t position) const;
  // The nodes of the parts that those positions draw on, in ascending ranges.
  std::vector<Range> NodesOf(Range positions) const;
  // When the parts are drawn on by some columns, in the order of their first steps. Two stays of
  // one part are at least `gap` steps apart.
  std::vector<Stay> StaysOf(Range columns, uint64_t gap) const;

 private:
  struct Slot {
    Range columns;
    Range line;      // Its places in the line.
    uint64_t start;  // How far into those it begins.
  };

  uint64_t PlaceOf(uint64_t position) const;
  // The index in `turns_` of the part that has that place of the line.
  size_t TurnAt(uint64_t place) const;

  const PartLayout& parts_;
  uint32_t batch_size_;
  uint32_t mix_;
  RandomKey key_;
  std::vector<uint32_t> turns_;         // The parts that have examples, in the order of the line.
  std::vector<uint64_t> first_places_;  // Where each of those starts, and then the line's length.
  std::vector<Slot> slots_;
};

}  // namespace sluice
