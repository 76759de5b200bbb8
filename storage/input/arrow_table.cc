#include "storage/input/arrow_table.h"

#include <utility>

#include "storage/base/fail.h"
#include "storage/input/arrow_type.h"
#include "storage/input/columnar_table.h"

namespace sluice {
namespace {

bool IsStruct(const ArrowSchema& schema) { return std::string_view(schema.format) == "+s"; }

uint64_t ValuesIn(const ArrowArray& array) {
  uint64_t values = array.n_children == 0 ? array.length : 0;
  for (const ArrowArray* child : std::span(array.children, array.n_children))
    values += ValuesIn(*child);
  return values;
}

struct ArrowLeaf {
  std::vector<int64_t> path;  // The member to take at each level of structs, from the batch down.
  ArrowType type;
};

// One leaf of one batch.
class ArrowColumn final : public TypedColumn {
 public:
  ArrowColumn(const ArrowArray& batch, const ArrowLeaf& leaf, std::string name)
      : batch_(batch), leaf_(leaf), name_(std::move(name)) {}

  void Read(size_t rows, Cell* out, size_t stride, CellArena& arena) override {
    for (size_t row = 0; row < rows; ++row) out[row * stride] = CellOfRow(next_++, arena);
  }

 private:
  Cell CellOfRow(int64_t row, CellArena& arena) const {
    const ArrowArray* array = &batch_;
    for (const int64_t member : leaf_.path) {
      row += array->offset;
      if (IsNullAt(*array, row)) return {};
      array = array->children[member];
    }
    return leaf_.type.CellAt(*array, row, name_, arena);
  }

  const ArrowArray& batch_;
  const ArrowLeaf& leaf_;
  std::string name_;
  int64_t next_ = 0;
};

class ArrowTable final : public ColumnarTable {
 public:
  ArrowTable(BufferManager& memory, const Path& path, const ArrowBatches& batches, bool time_cells)
      : ColumnarTable(memory), batches_(batches), time_cells_(time_cells) {
    std::vector<LeafColumn> columns;
    Flatten(batches.schema(), "", {}, columns);
    CheckColumnCount(path, columns.size());
    const std::string pandas(MetadataOf(batches.schema(), "pandas"));
    Describe(path, "table", LayoutOf(columns, pandas, static_cast<int64_t>(batches.rows())),
             batches.rows());
  }

 private:
  void Flatten(const ArrowSchema& group, const std::string& prefix, std::vector<int64_t> path,
               std::vector<LeafColumn>& columns) {
    const size_t members = path.empty() ? 0 : group.n_children;
    for (path.push_back(0); path.back() < group.n_children; ++path.back()) {
      const ArrowSchema& member = *group.children[path.back()];
      const std::string name = prefix + (member.name == nullptr ? "" : member.name);
      if (IsStruct(member)) {
        Flatten(member, name + ".", path, columns);
        continue;
      }
      leaves_.push_back({path, ArrowType(member, time_cells_)});
      columns.push_back({name, leaves_.back().type.column_type(), members});
    }
  }

  void OpenNextGroup() override {
    while (next_ < batches_.size() && batches_[next_].length == 0) ++next_;
    if (next_ == batches_.size()) return;
    const ArrowArray& batch = batches_[next_++];
    StartGroup(batch.length, [&](int leaf, const std::string& name) {
      return std::make_unique<ArrowColumn>(batch, leaves_[leaf], name);
    });
  }

  const ArrowBatches& batches_;
  bool time_cells_;
  std::vector<ArrowLeaf> leaves_;
  size_t next_ = 0;
};

}  // namespace

ArrowBatches::ArrowBatches(ArrowArrayStream& stream, const std::string& name) {
  Released<ArrowArrayStream> source;
  source.value = std::exchange(stream, {});
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* const why = source.value.get_last_error(&source.value);
    Fail(ErrorKind::kInput, "{}: cannot be read: {}", name, why == nullptr ? "no reason" : why);
  };
  if (source.value.release == nullptr)
    Fail(ErrorKind::kUsage, "{}: is a stream that has been read already", name);
  check(source.value.get_schema(&source.value, &schema_.value));
  if (!IsStruct(schema_.value))
    Fail(ErrorKind::kInput, "{}: is one column, and must be a table with named columns", name);
  for (;;) {
    ArrowArray& batch = batches_.emplace_back().value;
    check(source.value.get_next(&source.value, &batch));
    if (batch.release == nullptr) break;
    rows_ += batch.length;
    bytes_ += sizeof(uint64_t) * ValuesIn(batch);
  }
  batches_.pop_back();
}

std::unique_ptr<Table> OpenArrowTable(BufferManager& memory, const Path& path,
                                      const ArrowBatches& batches, bool time_cells) {
  return std::make_unique<ArrowTable>(memory, path, batches, time_cells);
}

}  // namespace sluice
