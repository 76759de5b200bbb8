// A type of Arrow's C data interface, and the values of its arrays as cells. Each value becomes the
// cell that it would after a round trip through Parquet.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sluice/arrow_abi.h"
#include "storage/input/table.h"
#include "storage/input/typed_column.h"

namespace sluice {

// The value of `key` in the schema's metadata, or empty.
std::string_view MetadataOf(const ArrowSchema& schema, std::string_view key);

// Whether the array's slot `at`, which counts its offset, is null.
bool IsNullAt(const ArrowArray& array, int64_t at);

class ArrowType {
 public:
  // See TableRequest for `time_cells`.
  ArrowType(const ArrowSchema& schema, bool time_cells);

  // kNested for a type that CellAt cannot read.
  ColumnType column_type() const;
  // The cell of `array`'s row. `name` is the column's, for messages.
  Cell CellAt(const ArrowArray& array, int64_t row, const std::string& name,
              CellArena& arena) const;

 private:
  enum class Kind {
    kNested,
    kNull,
    kBool,
    kSigned,
    kUnsigned,
    kReal,
    kDecimal,
    kTime,
    kBytes,  // Values of any length, between offsets.
    kByteViews,
    kFixedBytes,
    kUuid,
    kList,  // Items between offsets.
    kListViews,
    kFixedList,
    kDictionary,
    kRuns,
  };

  void ParseFormat(std::string_view format);
  void ParseTime(std::string_view format, bool time_cells);
  bool is_list() const { return kind_ >= Kind::kList && kind_ <= Kind::kFixedList; }
  int64_t IntegerAt(const void* buffer, int64_t at) const;
  std::string_view BytesAt(const ArrowArray& array, int64_t at) const;
  Cell ListAt(const ArrowArray& array, int64_t at, const std::string& name, CellArena& arena) const;
  int64_t RunAt(const ArrowArray& array, int64_t at) const;

  Kind kind_ = Kind::kNested;
  // The bytes of a value, an index or an offset; or the items of a fixed list.
  int64_t width_ = 0;
  bool signed_ = true;    // Whether IntegerAt extends the sign.
  bool text_ = false;     // Whether bytes are declared to be UTF-8.
  int scale_ = 0;         // A decimal's digits after the point.
  bool instant_ = false;  // Whether a time is given as an instant, rather than as opaque text.
  int64_t tick_ = 0;      // A time's unit, as InstantCell takes it.
  std::vector<ArrowType> inner_;  // The type of the items or values, after that of any run ends.
};

}  // namespace sluice
