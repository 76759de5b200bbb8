#include "storage/open/sparse_matrix.h"

#include <algorithm>
#include <array>

#include "storage/base/fail.h"
#include "storage/input/zip.h"
#include "storage/open/open_table.h"

namespace sluice {
namespace {

// Walks the stored entries of a matrix, in the file's order.
class SparseEntries {
 public:
  struct Entry {
    uint64_t row = 0;
    uint64_t column = 0;
    double value = 0;
  };

  SparseEntries(const Resources& resources, const Source& source, DataCheck& check)
      : name_(source.name()) {
    const auto open = [&](const char* member) {
      return std::make_unique<ColumnCursor>(
          resources, Source{.path = source.path, .member = member, .stamp = source.stamp}, check);
    };
    Digits spare;
    layout_ = TextOf(Take(*open("format")), spare);
    if (!IsAmong(layout_, " csr csc coo ")) {
      Fail(ErrorKind::kInput, "{}: is a SciPy matrix in {} form; save it after tocsr()", name_,
           Quote(layout_));
    }
    for (const auto shape = open("shape"); uint64_t& extent : shape_) {
      extent = TakeBelow(*shape, UINT64_MAX);
    }
    CheckGraphSize(name_, std::max(rows(), columns()), 0);
    major_ = open(layout_ == "coo" ? "row" : "indptr");
    minor_ = open(layout_ == "coo" ? "col" : "indices");
    values_ = open("data");
    if (layout_ != "coo") end_ = TakeBelow(*major_, 1);
  }

  const std::string& layout() const { return layout_; }
  uint64_t rows() const { return shape_[0]; }
  uint64_t columns() const { return shape_[1]; }

  std::optional<Entry> Next() {
    const Cell* const cell = values_->Next();
    if (cell == nullptr) return std::nullopt;
    const auto value = NumberOf(*cell, '.');
    if (!value) FailDamaged();
    if (layout_ == "coo") {
      return Entry{TakeBelow(*major_, rows()), TakeBelow(*minor_, columns()), *value};
    }
    const bool by_row = layout_ == "csr";
    for (; end_ <= taken_; ++begun_) end_ = TakeBelow(*major_, UINT64_MAX);
    if (begun_ > (by_row ? rows() : columns())) FailDamaged();
    ++taken_;
    const uint64_t minor = TakeBelow(*minor_, by_row ? columns() : rows());
    return by_row ? Entry{begun_ - 1, minor, *value} : Entry{minor, begun_ - 1, *value};
  }

 private:
  const Cell& Take(ColumnCursor& member) const {
    const Cell* const cell = member.Next();
    if (cell == nullptr) FailDamaged();
    return *cell;
  }

  uint64_t TakeBelow(ColumnCursor& member, uint64_t bound) const {
    const Cell& cell = Take(member);
    if (cell.kind != Cell::Kind::kUnsigned || cell.bits >= bound) FailDamaged();
    return cell.bits;
  }

  [[noreturn]] void FailDamaged() const {
    Fail(ErrorKind::kInput, "{}: its arrays do not make a SciPy matrix; save it again", name_);
  }

  std::string name_;
  std::string layout_;
  std::array<uint64_t, 2> shape_{};
  std::unique_ptr<ColumnCursor> major_;  // `indptr`, or COO's rows.
  std::unique_ptr<ColumnCursor> minor_;  // `indices`, or COO's columns.
  std::unique_ptr<ColumnCursor> values_;
  uint64_t begun_ = 0;  // The rows of CSR, or columns of CSC, that have been begun.
  uint64_t end_ = 0;    // The entry at which the last of those ends.
  uint64_t taken_ = 0;  // The entries that have been read.
};

bool HasWeights(const Resources& resources, const Source& source, DataCheck& check) {
  SparseEntries entries(resources, source, check);
  while (const auto entry = entries.Next()) {
    if (entry->value != 0 && entry->value != 1) return true;
  }
  return false;
}

class SparseTable final : public Table {
 public:
  SparseTable(const Resources& resources, const Source& source, bool edges, bool weighted,
              DataCheck& check)
      : entries_(resources, source, check), edges_(edges), entry_(entries_.Next()) {
    TableInfo& table = mutable_info();
    table = {.name = source.name(),
             .format = FileFormat::kNpy,
             .description = fmt::format("SciPy {} matrix of shape ({}, {})", entries_.layout(),
                                        entries_.rows(), entries_.columns()),
             .columns = entries_.columns()};
    if (edges) {
      table.columns = weighted ? 3 : 2;
      table.graph = {.bipartite = entries_.rows() != entries_.columns(),
                     .weighted = weighted,
                     .sources = entries_.rows(),
                     .destinations = entries_.columns()};
    } else if (entries_.layout() != "csr") {
      Fail(ErrorKind::kInput, "{}: is not stored by row; save it after tocsr()", table.name);
    }
    CheckColumnCount(table.name, table.columns);
    batch_ = BatchBuffer(resources.memory, table.columns);
  }

  CellBatch Next() override {
    size_t rows = 0;
    while (rows < batch_.capacity() && (edges_ ? FillEdge(rows) : FillRow(rows))) {
      batch_.line(rows++) = next_row_++;
    }
    return batch_.First(rows);
  }

  double progress() const override { return 0; }

 private:
  bool FillEdge(size_t index) {
    while (entry_ && entry_->value == 0) entry_ = entries_.Next();
    if (!entry_) return false;
    const std::span<Cell> row = batch_.row(index);
    row[0] = Cell::Unsigned(entry_->row);
    row[1] = Cell::Unsigned(entry_->column);
    if (row.size() == 3) row[2] = Cell::Real(entry_->value, sizeof(double));
    entry_ = entries_.Next();
    return true;
  }

  bool FillRow(size_t index) {
    if (next_row_ == entries_.rows()) return false;
    const std::span<Cell> row = batch_.row(index);
    std::ranges::fill(row, Cell::Real(0, sizeof(double)));
    for (; entry_ && entry_->row == next_row_; entry_ = entries_.Next()) {
      row[entry_->column].real += entry_->value;
    }
    return true;
  }

  SparseEntries entries_;
  bool edges_;
  std::optional<SparseEntries::Entry> entry_;  // The first that no row has taken.
  BatchBuffer batch_;
  uint64_t next_row_ = 0;
};

}  // namespace

bool IsSparseMatrix(FileSystem& fs, const Source& source) {
  if (!source.member.empty() || !source.stamp ||
      Lower(source.path.extension().string()) != ".npz") {
    return false;
  }
  const std::vector<ZipMember> members = ListZip(fs, source.path);
  return std::ranges::all_of(std::array{"format", "shape", "data"}, [&](const char* name) {
    return std::ranges::count(members, name, &ZipMember::name) > 0;
  });
}

std::unique_ptr<Table> OpenSparseMatrix(const Resources& resources, const Source& source,
                                        InputRole role, DataCheck& check) {
  const bool edges = role == InputRole::kEdges;
  return std::make_unique<SparseTable>(resources, source, edges,
                                       edges && HasWeights(resources, source, check), check);
}

}  // namespace sluice
