#include "tools/python/lent_inputs.h"

namespace sluice::python {
namespace {

// Arrow's way to mark a struct as released. The memory is the lender's to free.
template <typename T>
void MarkReleased(T* value) {
  value->release = nullptr;
}

}  // namespace

LentInputs::LentInputs(const Object& files, const Object& tables) {
  for (const auto& [name, pieces] : FromPython<std::map<std::string, std::vector<Object>>>(files)) {
    for (const Object& piece : pieces) files_[name].push_back(Borrow(piece));
  }
  for (const auto& [name, table] : FromPython<std::map<std::string, Object>>(tables)) {
    void* const stream = PyList_Check(table.get()) != 0
                             ? StreamOfColumns(table)
                             : PyCapsule_GetPointer(table.get(), "arrow_array_stream");
    if (stream == nullptr) throw PythonError();
    tables_[name] = static_cast<ArrowArrayStream*>(stream);
  }
}

void LentInputs::RegisterWith(Engine& engine) {
  for (const auto& [name, pieces] : files_) engine.Register(name, pieces);
  for (const auto& [name, stream] : tables_) engine.Register(name, *stream);
}

std::span<const std::byte> LentInputs::Borrow(const Object& buffer) {
  return borrowed_.emplace_back(buffer).as();
}

ArrowArrayStream* LentInputs::StreamOfColumns(const Object& columns) {
  ColumnStream& table = streams_.emplace_back();
  const auto keep = [&](const Object& text) {
    return table.texts.emplace_back(TextOf(text)).c_str();
  };
  for (const auto& column : FromPython<std::vector<std::vector<Object>>>(columns)) {
    std::vector<const void*>& buffers = table.buffers.emplace_back();
    for (const Object& buffer : FromPython<std::vector<Object>>(column.at(3)))
      buffers.push_back(buffer.is_none() ? nullptr : Borrow(buffer).data());
    table.schemas.push_back({.format = keep(column[1]),
                             .name = keep(column[0]),
                             .flags = ARROW_FLAG_NULLABLE,
                             .release = MarkReleased});
    table.arrays.push_back({.length = FromPython<int64_t>(column[2]),
                            .null_count = -1,
                            .n_buffers = std::ssize(buffers),
                            .buffers = buffers.data(),
                            .release = MarkReleased});
    table.schema_children.push_back(&table.schemas.back());
    table.array_children.push_back(&table.arrays.back());
  }
  table.buffers.emplace_back(1,
                             nullptr);  // The batch's own buffer, which says that no row is null.
  table.stream = {.release = MarkReleased, .private_data = &table};
  table.stream.get_schema = [](ArrowArrayStream* stream, ArrowSchema* out) {
    auto& self = *static_cast<ColumnStream*>(stream->private_data);
    *out = {.format = "+s",
            .n_children = std::ssize(self.schema_children),
            .children = self.schema_children.data(),
            .release = MarkReleased};
    return 0;
  };
  table.stream.get_next = [](ArrowArrayStream* stream, ArrowArray* out) {
    auto& self = *static_cast<ColumnStream*>(stream->private_data);
    *out = {};
    if (std::exchange(self.taken, true) || self.arrays.empty()) return 0;
    *out = {.length = self.arrays.front().length,
            .n_buffers = 1,
            .n_children = std::ssize(self.array_children),
            .buffers = self.buffers.back().data(),
            .children = self.array_children.data(),
            .release = MarkReleased};
    return 0;
  };
  table.stream.get_last_error = [](ArrowArrayStream*) -> const char* { return nullptr; };
  return &table.stream;
}

}  // namespace sluice::python
