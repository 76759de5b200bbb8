// The arrays and tables that Python lends to one job.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "sluice/arrow_abi.h"
#include "sluice/engine.h"
#include "tools/python/objects.h"

namespace sluice::python {

class LentInputs {
 public:
  // `files` maps names to lists of buffers. `tables` maps names to capsules of Arrow streams, or to
  // lists with a tuple for each column: its name, Arrow format, length and Arrow buffers.
  LentInputs(const Object& files, const Object& tables);

  // Registers them all, which needs no GIL. This object must outlive the engine.
  void RegisterWith(Engine& engine);

 private:
  // A stream of one batch, whose buffers are Python's.
  struct ColumnStream {
    std::deque<std::string> texts;
    std::deque<std::vector<const void*>> buffers;
    std::deque<ArrowSchema> schemas;
    std::deque<ArrowArray> arrays;
    std::vector<ArrowSchema*> schema_children;
    std::vector<ArrowArray*> array_children;
    bool taken = false;  // Whether the batch has been read.
    ArrowArrayStream stream{};
  };

  std::span<const std::byte> Borrow(const Object& buffer);
  ArrowArrayStream* StreamOfColumns(const Object& columns);

  std::deque<BorrowedBytes> borrowed_;
  std::deque<ColumnStream> streams_;
  std::map<std::string, std::vector<std::span<const std::byte>>> files_;
  std::map<std::string, ArrowArrayStream*> tables_;
};

}  // namespace sluice::python
