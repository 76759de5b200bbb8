#include "storage/input/npy_table.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "storage/base/fail.h"
#include "storage/format/float_codec.h"
#include "storage/input/npy_array.h"
#include "storage/input/unicode.h"

namespace sluice {
namespace {

template <typename T>
T Load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

class NpyTable final : public Table {
 public:
  NpyTable(const Resources& resources, std::unique_ptr<Input> input,
           const NpyArray::Transpose& transpose, NpyRecords records)
      : memory_(resources.memory), array_(resources, std::move(input), transpose, records) {
    const NpyHeader& header = array_.header();
    mutable_info() = {.name = array_.input().name(),
                      .format = FileFormat::kNpy,
                      .description = fmt::format("npy, {} of shape ({}){}", header.TypeName(),
                                                 fmt::join(header.shape, ", "),
                                                 array_.transposed() ? ", read by column" : ""),
                      .columns = header.kind == 'V' ? header.fields.size() : array_.columns()};
    for (const NpyField& field : header.fields) mutable_info().headers.push_back(field.name);
  }

  CellBatch Next() override {
    const NpyHeader& header = array_.header();
    const size_t columns = info().columns;
    if (batch_.capacity() == 0) batch_ = BatchBuffer(memory_, columns);
    size_t most = batch_.capacity();
    if ((header.kind == 'U' || header.kind == 'V') && columns > 0) {
      const size_t row_bytes = array_.columns() * header.item_bytes;
      most = std::clamp<size_t>(KiB(256) / row_bytes, 1, most);
      if (text_.size() == 0) {
        text_ = memory_.AllocateArray<char>(most * row_bytes, "a batch of text");
      }
    }
    const uint64_t first = array_.next_row();
    const std::span<const std::byte> elements = array_.Next(most);
    const size_t rows = array_.next_row() - first;
    for (size_t row = 0; row < rows; ++row) batch_.line(row) = first + row;
    if (rows > 0 && header.kind != 'V') {
      Convert(header.kind, header.item_bytes, elements, 0, {batch_.row(0).data(), rows * columns});
    }
    for (size_t row = 0, at = 0; header.kind == 'V' && row < rows; ++row) {
      for (size_t column = 0; column < columns; ++column) {
        const NpyField& field = header.fields[column];
        Convert(field.kind, field.item_bytes, elements, at, batch_.row(row).subspan(column, 1));
        at += field.item_bytes;
      }
    }
    return batch_.First(rows);
  }

  double progress() const override {
    return static_cast<double>(array_.next_row()) /
           static_cast<double>(std::max<uint64_t>(array_.rows(), 1));
  }

  NpyArray* array() override { return &array_; }

 private:
  // Fills `cells` from items of `size` bytes, the first of which is `offset` bytes into `rows`.
  void Convert(char kind, size_t size, std::span<const std::byte> rows, size_t offset,
               std::span<Cell> cells) {
    const std::byte* const elements = &rows[offset];
    const auto each = [&](const auto& convert) {
      for (size_t i = 0; i < cells.size(); ++i) cells[i] = convert(elements + (i * size));
    };
    const auto integers = [&]<typename Signed>(Signed) {
      if (kind == 'i') {
        each([](const std::byte* at) { return Cell::Integer(Load<Signed>(at)); });
      } else {
        each([](const std::byte* at) {
          return Cell::Unsigned(Load<std::make_unsigned_t<Signed>>(at));
        });
      }
    };
    switch (kind) {
      case 'S':
        return each([&](const std::byte* at) {
          const auto* text = reinterpret_cast<const char*>(at);
          return Cell::Text({text, strnlen(text, size)});
        });
      case 'U':
        return each([&](const std::byte* at) {
          char* const start = &text_[at - rows.data()];
          char* end = start;
          for (size_t i = 0; i < size && Load<uint32_t>(at + i) != 0; i += 4) {
            end = AppendUtf8(Load<uint32_t>(at + i), end);
          }
          return Cell::Text({start, end});
        });
      case 'f':
        return each([&](const std::byte* at) {
          if (size == sizeof(double)) return Cell::Real(Load<double>(at), size);
          float value = 0;
          DecodeFloats(at, size == 4 ? FeatureType::kF32 : FeatureType::kF16, {&value, 1});
          return Cell::Real(value, size);
        });
      default:
        if (size == 1) return integers(int8_t{});
        if (size == 2) return integers(int16_t{});
        return size == 4 ? integers(int32_t{}) : integers(int64_t{});
    }
  }

  BufferManager& memory_;
  NpyArray array_;
  BatchBuffer batch_;
  Array<char> text_;
};

}  // namespace

std::unique_ptr<Table> OpenNpyTable(const Resources& resources, std::unique_ptr<Input> input,
                                    const TableRequest& request) {
  const Source source = input->source();
  const auto transpose = [&](uint64_t rows, uint64_t columns) {
    if (request.role == InputRole::kNodeList) return rows < columns;
    if (request.role != InputRole::kEdges && request.role != InputRole::kTriples) return false;
    if (request.options.edge_axis) return request.options.edge_axis == EdgeAxis::kColumns;
    const uint64_t width = request.role == InputRole::kEdges ? 2 : 3;
    if (rows != width || columns != width) return rows == width;
    // PyG and OGB give this name only to the shape (2, E).
    if (source.member == "edge_index" || source.path.stem() == "edge_index") return true;
    Fail(ErrorKind::kInput,
         "{}: is {} by {}, so each row may be an edge or each column; save it as text with a "
         "header, or import it with --edge-axis rows or --edge-axis columns",
         source.name(), rows, columns);
  };
  return std::make_unique<NpyTable>(resources, std::move(input), transpose,
                                    request.records ? NpyRecords::kAccept : NpyRecords::kRefuse);
}

}  // namespace sluice
