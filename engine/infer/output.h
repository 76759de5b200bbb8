#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "storage/format/manifest.h"
#include "storage/io/publish.h"
#include "storage/resources.h"

namespace sluice {

struct OutputSpec {
  Path path;
  bool embeddings = false;  // Otherwise the values are logits.
  uint64_t rows = 0;
  uint32_t columns = 0;
};

// Streams results to the user's file, which appears only at Commit.
class OutputWriter {
 public:
  struct Row {
    NodeId node;
    const float* values;  // OutputSpec::columns of them.
  };

  // Throws kUsage if the path is taken and `force` is not set, or its ending is no format of ours.
  static void Check(FileSystem& fs, const OutputSpec& spec, bool force);
  static uint64_t Footprint(const OutputSpec& spec);

  OutputWriter(const Resources& resources, OutputSpec spec);

  // Appends row(0) to row(count - 1). `row` may be called from several threads.
  void Write(size_t count, const std::function<Row(size_t)>& row);
  void Commit();

 private:
  char* Encode(const Row& row, char* out) const;

  OutputSpec spec_;
  bool npy_;
  ThreadPool& pool_;
  Array<char> text_;
  StagedFile file_;
};

}  // namespace sluice
