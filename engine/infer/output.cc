#include "engine/infer/output.h"

#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>
#include <vector>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr size_t kNumberBytes = 24;  // Holds any id or float as text, with its separator.

size_t MostRowBytes(const OutputSpec& spec) {
  return kNumberBytes * (spec.embeddings ? 1 + spec.columns : 3);
}

size_t TextBytes(const OutputSpec& spec) { return std::max<size_t>(MiB(1), MostRowBytes(spec)); }

bool IsNpy(const Path& path) { return path.extension() == ".npy"; }

// Version 1.0: a magic string, the header's size, and a Python literal padded to 64 bytes.
std::string NpyHeader(const OutputSpec& spec) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kPreamble = kMagic.size() + 2;
  std::string text = fmt::format("{{'descr': '<f4', 'fortran_order': False, 'shape': ({}, {}), }}",
                                 spec.rows, spec.columns);
  text.resize(RoundUp(kPreamble + text.size() + 1, 64) - kPreamble - 1, ' ');
  text += '\n';
  return std::string(kMagic) + static_cast<char>(text.size()) + '\0' + text;
}

std::string CsvHeader(const OutputSpec& spec) {
  if (!spec.embeddings) return "node,prediction,score\n";
  std::string header = "node";
  for (uint32_t column = 0; column < spec.columns; ++column) header += fmt::format(",e{}", column);
  return header + "\n";
}

const Path& WithFolder(FileSystem& fs, const Path& path) {
  fs.CreateFolders(FolderOf(path));
  return path;
}

}  // namespace

void OutputWriter::Check(FileSystem& fs, const OutputSpec& spec, bool force) {
  const std::string name = spec.path.string();
  if (spec.path.extension() != ".csv" && !(spec.embeddings && IsNpy(spec.path))) {
    Fail(ErrorKind::kUsage, "--out is \"{}\", but must end in .csv, or in .npy with --embeddings",
         name);
  }
  const PathKind kind = fs.KindOf(spec.path);
  if (kind != PathKind::kMissing && kind != PathKind::kFile) {
    Fail(ErrorKind::kUsage, "{}: exists and is not a regular file; choose another --out", name);
  }
  if (kind == PathKind::kFile && !force) {
    Fail(ErrorKind::kUsage, "{}: already exists; pass --force to replace it", name);
  }
}

uint64_t OutputWriter::Footprint(const OutputSpec& spec) {
  return BufferManager::Charge(TextBytes(spec));
}

OutputWriter::OutputWriter(const Resources& resources, OutputSpec spec)
    : spec_(std::move(spec)),
      npy_(IsNpy(spec_.path)),
      pool_(resources.pool),
      text_(resources.memory.AllocateArray<char>(TextBytes(spec_), "the output")),
      file_(resources.fs, WithFolder(resources.fs, spec_.path)) {
  file_.Append(BytesOf(npy_ ? NpyHeader(spec_) : CsvHeader(spec_)));
}

void OutputWriter::Write(size_t count, const std::function<Row(size_t)>& row) {
  const size_t row_bytes = MostRowBytes(spec_);
  const size_t group = text_.size() / row_bytes;
  std::vector<std::span<char>> parts(pool_.threads());
  for (size_t first = 0; first < count; first += group) {
    pool_.ParallelFor(parts.size(), [&](size_t part, int) {
      const Range rows = PartOf(std::min(group, count - first), parts.size(), part);
      char* const begin = text_.data() + (rows.begin * row_bytes);
      char* end = begin;
      for (size_t i = rows.begin; i < rows.end; ++i) end = Encode(row(first + i), end);
      parts[part] = {begin, end};
    });
    for (const std::span<char> part : parts) file_.Append(std::as_bytes(part));
  }
}

char* OutputWriter::Encode(const Row& row, char* out) const {
  const std::span<const float> values(row.values, spec_.columns);
  if (npy_) {
    std::memcpy(out, values.data(), values.size_bytes());
    return out + values.size_bytes();
  }
  out = fmt::format_to(out, FMT_COMPILE("{}"), row.node);
  if (spec_.embeddings) {
    for (const float value : values) out = fmt::format_to(out, FMT_COMPILE(",{}"), value);
  } else {
    // The score is the softmax probability of the predicted class.
    const auto best = std::ranges::max_element(values);
    float total = 0;
    for (const float value : values) total += std::exp(value - *best);
    out = fmt::format_to(out, FMT_COMPILE(",{},{}"), best - values.begin(), 1 / total);
  }
  *out = '\n';
  return out + 1;
}

void OutputWriter::Commit() { file_.Commit(); }

}  // namespace sluice
