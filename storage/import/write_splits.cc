#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "storage/base/keyed_random.h"
#include "storage/import/writing.h"
#include "storage/sort/scatter.h"

namespace sluice {
namespace {

// Takes nodes in ascending order. An empty split gets no file.
class SplitFiles {
 public:
  static uint64_t Footprint() { return kNoSplit * BlockFileWriter::Footprint(kLeastStreamBuffer); }

  explicit SplitFiles(const ImportJob& job) : job_(job) {}

  void Add(NodeId node, size_t split) {
    if (split == kNoSplit) return;
    if (!writers_[split]) {
      writers_[split] = std::make_unique<BlockFileWriter>(
          job_.resources, job_.folder / Name(static_cast<Split>(split)), kLeastStreamBuffer);
    }
    AppendIds(*writers_[split], job_.state.manifest.id_bytes, {&node, 1});
  }

  void Finish() {
    Manifest& manifest = job_.state.manifest;
    const std::array counts = {&manifest.info.train, &manifest.info.valid, &manifest.info.test};
    for (size_t split = 0; split < writers_.size(); ++split) {
      if (!writers_[split]) continue;
      *counts[split] = writers_[split]->bytes() / manifest.id_bytes;
      manifest.files[std::string(Name(static_cast<Split>(split)))] = writers_[split]->Finish();
    }
  }

 private:
  const ImportJob& job_;
  std::array<std::unique_ptr<BlockFileWriter>, kNoSplit> writers_;
};

// A cell is its node's split plus one.
void PlaceListed(const ImportJob& job, const SpoolReader& spool, SplitFiles& files) {
  const Section& section = job.state.splits;
  const auto produce = [&](const ScatterJob::Sink& sink) {
    spool.ForEachNode(section, "placing splits",
                      [&](uint64_t row, NodeId node, const std::byte* split) {
                        if (*split != std::byte{kNoSplit}) sink({node, row, split});
                      });
  };
  const bool prefer_last = job.check.remedy(Problem::kOverlappingSplit) == Remedy::kLast;
  const auto apply = [&](const ScatterRecord& record, std::byte* cell) {
    const int held = static_cast<int>(*cell) - 1;
    int split = static_cast<int>(*record.payload);
    if (held >= 0 && held != split) {
      job.check.Note(Problem::kOverlappingSplit, [&] {
        return fmt::format("{}: node {} is in both {} and {}", spool.Where(record.tag),
                           spool.NameOf(record.cell), Name(static_cast<Split>(held)),
                           Name(static_cast<Split>(split)));
      });
      split = prefer_last ? std::max(held, split) : std::min(held, split);
    }
    *cell = static_cast<std::byte>(split + 1);
  };
  const auto emit = [&](NodeId first, std::span<std::byte> cells) {
    for (size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] != std::byte{0}) files.Add(first + i, static_cast<size_t>(cells[i]) - 1);
    }
  };
  Scatter(job.resources,
          job.resources.memory.available() - spool.Footprint(section) - SplitFiles::Footprint(),
          {job.info().nodes, 1, 1, produce, apply, emit});
}

bool IsLabelled(LabelKind kind, std::span<const std::byte> label) {
  if (kind == LabelKind::kMultiLabel) {
    return std::ranges::any_of(label, [](std::byte bits) { return bits != std::byte{0}; });
  }
  for (; !label.empty(); label = label.subspan(sizeof(int32_t))) {
    int32_t bits = 0;
    std::memcpy(&bits, label.data(), sizeof bits);
    if (kind == LabelKind::kClass ? bits != kUnlabelled : !std::isnan(std::bit_cast<float>(bits)))
      return true;
  }
  return false;
}

// Each split is a range of a keyed shuffle of the labelled nodes, so its size is exact.
void Draw(const ImportJob& job, SplitFiles& files) {
  const DatasetInfo& info = job.info();
  BufferManager& memory = job.resources.memory;
  const bool labelled = info.label_kind != LabelKind::kNone;
  const uint64_t count = labelled ? job.state.labelled_nodes : info.nodes;
  std::vector<double> shares = job.options().split_ratio;
  shares.resize(kNoSplit);
  std::array<uint64_t, kNoSplit> ends{};
  double total = 0;
  for (size_t i = 0; i < ends.size(); ++i) {
    ends[i] = std::llround((total += shares[i]) * static_cast<double>(count));
  }

  const auto file = labelled
                        ? BlockFile::Open(job.resources, job.folder / kLabelsFile,
                                          job.state.manifest.files.at(std::string(kLabelsFile)))
                        : nullptr;
  const auto labels = labelled ? StreamOf(memory, *file, StreamBufferBytes(memory)) : nullptr;
  const Buffer spare = memory.Allocate(LabelBytes(info), "a label");
  const RandomPermutation shuffle(count, RandomKey(job.options().seed));
  for (NodeId node = 0, rank = 0; node < info.nodes; ++node) {
    if (node % 65'536 == 0) job.resources.monitor.CheckStop();
    if (labelled && !IsLabelled(info.label_kind, labels->Take(spare.span()))) continue;
    files.Add(node, std::ranges::upper_bound(ends, shuffle(rank++)) - ends.begin());
  }
}

}  // namespace

void WriteSplits(const ImportJob& job, const SpoolReader& spool) {
  SplitFiles files(job);
  if (job.state.splits.rows > 0) PlaceListed(job, spool, files);
  if (!job.options().split_ratio.empty()) Draw(job, files);
  files.Finish();
}

}  // namespace sluice
