// A column: one row of values for each node, each edge, or each entry of some list.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "sluice/feature_type.h"
#include "storage/format/block_file.h"

namespace sluice {

// A node's number within its node set. The id that the user knows it by is in an IdMap.
using NodeId = uint64_t;

// The narrowest width, 4 or 8 bytes, that holds the number of any of that many nodes.
constexpr uint32_t IdBytesFor(uint64_t nodes) { return nodes <= uint64_t{1} << 32 ? 4 : 8; }

// The type of a column's elements. The first three are FeatureType's, with the same values.
enum class ElementType : uint8_t { kF32, kF16, kBf16, kInt32, kUint32, kUint64, kByte, kInt64 };

constexpr ElementType ElementTypeOf(FeatureType type) { return static_cast<ElementType>(type); }

// The unsigned type that has `bytes` bytes, 4 or 8.
constexpr ElementType UnsignedOf(uint32_t bytes) {
  return bytes == sizeof(uint32_t) ? ElementType::kUint32 : ElementType::kUint64;
}

// A row-major matrix in a block file. It never changes, and copies share the file.
struct Column {
  uint32_t element_bytes() const {
    constexpr std::array<uint8_t, 8> kBytes = {4, 2, 2, 4, 4, 8, 1, 8};
    return kBytes[static_cast<size_t>(type)];
  }
  uint64_t row_bytes() const { return uint64_t{width} * element_bytes(); }
  uint64_t bytes() const { return rows * row_bytes(); }
  // The type of a column of floats, which this must be.
  FeatureType float_type() const { return static_cast<FeatureType>(type); }

  // False for an absent or empty column, one whose values are on servers, and one that is only
  // being planned for.
  bool readable() const { return stored != nullptr; }
  // The column's file. Requires readable().
  const BlockFile& file() const { return *stored; }

  ElementType type = ElementType::kF32;
  uint64_t rows = 0;
  uint32_t width = 0;  // Elements in a row. 0 for a column that the graph does not have.
  std::shared_ptr<const BlockFile> stored;
};

using ColumnMap = std::map<std::string, Column, std::less<>>;

// The names of columns. Each split's list of nodes has the split's Name(). docs/format.md says what
// each column holds.
namespace column {

// Columns with a row for each node.
inline constexpr std::string_view kFeatures = "features";
inline constexpr std::string_view kLabels = "labels";  // Labels are int32, bits, or floats.

// Columns with a row for each edge.
inline constexpr std::string_view kWeights = "weights";      // Weights are floats.
inline constexpr std::string_view kRelations = "relations";  // Relations are uint32.

// Columns of a typed graph, with a row for each node or edge.
inline constexpr std::string_view kCells = "cells";  // See field.h.
inline constexpr std::string_view kTimes = "times";  // Each is a Time.

// The members of EdgeSet, IdMap and PartColumns. Only the jobs that write or check a whole data set
// need these names.
inline constexpr std::string_view kOffsets = "offsets";
inline constexpr std::string_view kNeighbours = "neighbours";
inline constexpr std::string_view kValidTriples = "valid-triples";
inline constexpr std::string_view kTestTriples = "test-triples";
inline constexpr std::string_view kIds = "ids";
inline constexpr std::string_view kIdOffsets = "id-offsets";
inline constexpr std::string_view kOrdinals = "ranks";
inline constexpr std::string_view kNodesInIdOrder = "ranked-nodes";
inline constexpr std::string_view kPartOffsets = "part-offsets";
inline constexpr std::string_view kHaloOffsets = "halo-offsets";
inline constexpr std::string_view kHalo = "halo";
inline constexpr std::string_view kHaloFeatures = "halo-features";
inline constexpr std::string_view kSchema = "schema";

}  // namespace column
}  // namespace sluice
