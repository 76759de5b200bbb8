// On scratch space a cell is its kind and size, and then its value, its text or its items.
#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "sluice/runtime.h"
#include "storage/base/arithmetic.h"
#include "storage/parquet/column.h"

namespace sluice {
namespace {

using Kind = Cell::Kind;

constexpr int kKindBits = 3;

void Encode(const Cell& cell, std::string& out) {
  const uint32_t header = (cell.size << kKindBits) | static_cast<uint32_t>(cell.kind);
  out.append(reinterpret_cast<const char*>(&header), sizeof header);
  if (cell.kind == Kind::kText) {
    out += cell.text();
  } else if (cell.kind == Kind::kList) {
    for (const Cell& item : cell.list()) Encode(item, out);
  } else if (!cell.null()) {
    out.append(reinterpret_cast<const char*>(&cell.bits), sizeof cell.bits);
  }
}

class SpilledColumn final : public TypedColumn {
 public:
  SpilledColumn(const File& file, Range bytes, Buffer buffer)
      : file_(file), rest_(bytes), buffer_(std::move(buffer)) {}

  void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) override {
    for (size_t row = 0; row < rows; ++row) out[row * stride] = Decode(arena);
  }

 private:
  Cell Decode(CellArena& arena) {
    uint32_t header = 0;
    Copy(&header, sizeof header);
    Cell cell{.kind = static_cast<Kind>(header % (1 << kKindBits)), .size = header >> kKindBits};
    if (cell.kind == Kind::kText) {
      std::string text(cell.size, '\0');
      Copy(text.data(), text.size());
      return arena.Keep(text);
    }
    if (cell.kind == Kind::kList) {
      std::vector<Cell> items(cell.size);
      for (Cell& item : items) item = Decode(arena);
      return arena.Keep(items);
    }
    if (!cell.null()) Copy(&cell.bits, sizeof cell.bits);
    return cell;
  }

  void Copy(void* to, size_t bytes) {
    auto* out = static_cast<std::byte*>(to);
    while (bytes > ready_.size()) {
      out = std::ranges::copy(ready_, out).out;
      bytes -= ready_.size();
      ready_ = buffer_.span().first(std::clamp<uint64_t>(rest_.size(), 1, buffer_.size()));
      file_.ReadExactly(rest_.begin, ready_);
      rest_.begin += ready_.size();
    }
    std::memcpy(out, ready_.data(), bytes);
    ready_ = ready_.subspan(bytes);
  }

  const File& file_;
  Range rest_;
  Buffer buffer_;
  std::span<std::byte> ready_;
};

}  // namespace

std::unique_ptr<TypedColumn> SpillColumn(BufferManager& memory, TypedColumn& column, uint64_t rows,
                                         File& file, size_t buffer_bytes) {
  Range bytes{file.Size(), file.Size()};
  CellArena arena(memory);
  std::string encoded;
  for (uint64_t row = 0; row < rows; ++row) {
    Cell cell;
    column.Read(1, &cell, 1, arena);
    Encode(cell, encoded);
    if (encoded.size() < KiB(128) && row + 1 < rows) continue;
    file.WriteAt(bytes.end, BytesOf(encoded));
    bytes.end += encoded.size();
    encoded.clear();
    arena.Clear();
  }
  return std::make_unique<SpilledColumn>(file, bytes,
                                         memory.Allocate(buffer_bytes, "a column's buffer"));
}

}  // namespace sluice
