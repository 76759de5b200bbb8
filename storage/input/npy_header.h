// The header of NumPy's .npy format, versions 1 to 3.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "storage/io/byte_stream.h"

namespace sluice {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// A field of an array of records. Its `kind` and `item_bytes` are as in NpyHeader.
struct NpyField {
  std::string name;
  char kind = 'f';
  uint32_t item_bytes = 4;
};

struct NpyHeader {
  // The element type for a person: "float32", "int64", "text".
  std::string TypeName() const;

  char kind = 'f';  // NumPy's letter: f, i, u, b, S (bytes), U (UTF-32) or V (records).
  uint32_t item_bytes = 4;
  bool big_endian = false;
  bool fortran_order = false;
  std::vector<uint64_t> shape;
  std::vector<NpyField> fields;  // The fields of a record, which follow one another with no gaps.
};

enum class NpyRecords { kRefuse, kAccept };

// Reads the header, and leaves `stream` at the first element. Refuses objects and other types that
// hold neither numbers nor text. Records must be a vector, of plain little-endian fields.
NpyHeader ReadNpyHeader(ByteStream& stream, const std::string& name,
                        NpyRecords records = NpyRecords::kRefuse);

// The bytes that start a little-endian, row-major file. `descr` is Python: "'<f4'".
std::string FormatNpyHeader(std::string_view descr, const std::vector<uint64_t>& shape);

}  // namespace sluice
