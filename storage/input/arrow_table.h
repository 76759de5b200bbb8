// A host's table in Arrow's format, read where it lies.
#pragma once

#include <deque>
#include <memory>
#include <string>

#include "sluice/arrow_abi.h"
#include "storage/input/table.h"

namespace sluice {

// The batches of a stream, kept so that a job can read them more than once.
class ArrowBatches {
 public:
  // Takes all that `stream` has, and releases it. Throws kInput, with `name`, if the stream fails.
  ArrowBatches(ArrowArrayStream& stream, const std::string& name);

  const ArrowSchema& schema() const { return schema_.value; }
  size_t size() const { return batches_.size(); }
  const ArrowArray& operator[](size_t index) const { return batches_[index].value; }
  uint64_t rows() const { return rows_; }
  // A rough size, which stands for that of a file in estimates.
  uint64_t bytes() const { return bytes_; }

 private:
  template <typename T>
  struct Released {
    Released() = default;
    Released(const Released&) = delete;
    Released& operator=(const Released&) = delete;
    ~Released() {
      if (value.release != nullptr) value.release(&value);
    }

    T value{};
  };

  Released<ArrowSchema> schema_;
  std::deque<Released<ArrowArray>> batches_;
  uint64_t rows_ = 0;
  uint64_t bytes_ = 0;
};

// Reads the batches as a Parquet file of them would be read. They must outlive the table.
std::unique_ptr<Table> OpenArrowTable(BufferManager& memory, const Path& path,
                                      const ArrowBatches& batches, bool time_cells);

}  // namespace sluice
