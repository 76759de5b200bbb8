#include "engine/table/vectors.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "storage/base/fail.h"
#include "storage/format/block_stream.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr uint64_t kBufferBytes = MiB(1);

void VerifyFile(const Resources& resources, const Path& stem, const FileRecord& record,
                VerifyReport& report) {
  const auto file = BlockFile::Open(resources, stem, record);
  StreamOf(resources.memory, *file, kBufferBytes)->Skip(file->bytes());
  report.files += 2;
  report.bytes += BlockFile::BytesOnDisk(file->bytes());
}

}  // namespace

Json ToJson(const RunVectors& vectors) {
  Json json = Json::object();
  for (const auto& [kind, file] : vectors) {
    json[kind] = {{"name", file.name},
                  {"dim", file.dim},
                  {"bytes", file.record.bytes},
                  {"digest", file.record.digest}};
  }
  return json;
}

RunVectors ParseRunVectors(const Json& json) {
  RunVectors vectors;
  for (const auto& [kind, file] : json.items()) {
    vectors[kind] = {Path(file.at("name").get<std::string>()).filename(),
                     file.at("dim").get<uint32_t>(),
                     {file.at("bytes").get<uint64_t>(), file.at("digest").get<std::string>()}};
  }
  return vectors;
}

VectorsFile SaveVectors(const Resources& resources, const Path& run, std::string_view kind,
                        uint64_t number, uint32_t dim, const VectorSource& write) {
  VectorsFile file{fmt::format("{}-{}", kind, number), dim};
  BlockFileWriter writer(resources, run / file.name, kBufferBytes);
  write(writer);
  file.record = writer.Finish();
  resources.fs.SyncFolder(run);
  return file;
}

std::unique_ptr<BlockFile> ScratchVectors(const Resources& resources, const VectorSource& write) {
  BlockFileWriter writer(resources, kBufferBytes);
  write(writer);
  return writer.FinishAndOpen();
}

void RemoveOtherVectors(FileSystem& fs, const Path& run, const RunVectors& kept) {
  const std::vector<std::string> names = fs.List(run);
  for (const Path name : names) {
    const std::string stem = name.stem();
    const size_t dash = stem.find('-');
    const std::string kind = stem.substr(0, dash);
    const bool ours = (kind == kOutputVectors || kind == kInputVectors) &&
                      dash != std::string::npos &&
                      stem.find_first_not_of("0123456789", dash + 1) == std::string::npos &&
                      (name.extension() == ".bin" || name.extension() == ".sum") &&
                      std::ranges::count(names, stem + ".sum") > 0;  // A lone .bin is the user's.
    const auto found = kept.find(kind);
    if (ours && (found == kept.end() || found->second.name != stem)) fs.Remove(run / name);
  }
}

void ScaleToUnitLength(std::span<float> values) {
  const float length =
      std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0F));
  for (float& value : values) value /= length > 0 ? length : 1;
}

bool IsZero(std::span<const float> values) {
  return std::ranges::all_of(values, [](float value) { return value == 0; });
}

void ScanVectors(const Resources& resources, LearnedTable& table, const VectorLayout& layout,
                 UntrainedRows untrained, const std::function<void(std::span<const float>)>& sink) {
  const size_t dim = table.shape().dim;
  const uint64_t step = MiB(2) / table.shape().row_bytes() / layout.parts;
  Lease lease(resources.memory, table, step);
  const auto vectors = resources.memory.AllocateArray<float>(step * layout.parts * dim, "vectors");
  for (NodeId first = 0; first < layout.nodes; first += step) {
    resources.monitor.Report({"reading the table", "nodes", first, layout.nodes});
    const uint64_t count = std::min(step, layout.nodes - first);
    for (uint32_t part = 0; part < layout.parts; ++part) {
      lease.Borrow({layout.RowOf(part, first), layout.RowOf(part, first + count)});
      for (size_t i = 0; i < count; ++i) {
        const auto values = vectors.span().subspan(((i * layout.parts) + part) * dim, dim);
        std::copy_n(lease[i], dim, values.begin());
        if (untrained == UntrainedRows::kZero &&
            table.shape().IsInitial(layout.RowOf(part, first + i), values.data()))
          std::ranges::fill(values, 0.0F);
        if (layout.parts > 1) ScaleToUnitLength(values);
      }
    }
    const auto ready = vectors.span().first(count * layout.parts * dim);
    if (!std::ranges::all_of(ready, [](float value) { return std::isfinite(value); })) {
      Fail(ErrorKind::kDiverged,
           "training diverged: a learned vector is not finite; lower the learning rate");
    }
    sink(ready);
  }
}

void ShareVectors(const Resources& resources, Channel& ranks, std::unique_ptr<BlockFile>& file) {
  if (ranks.size() == 1) return;
  const bool is_root = ranks.rank() == 0;
  const uint64_t bytes = ranks.Least(is_root ? file->bytes() : UINT64_MAX);
  const Buffer buffer = resources.memory.Allocate(kBufferBytes, "vectors");
  const auto pass_on = [&](ByteStream* from, BlockFileWriter* to) {
    for (uint64_t done = 0; done < bytes; done += buffer.size()) {
      const auto piece = buffer.span().first(std::min(buffer.size(), bytes - done));
      if (from != nullptr) from->Read(piece);
      ranks.Broadcast(piece, 0);
      if (to != nullptr) to->Append(piece);
    }
  };
  if (is_root) {
    pass_on(StreamOf(resources.memory, *file, kBufferBytes).get(), nullptr);
  } else {
    file = ScratchVectors(resources, [&](BlockFileWriter& writer) { pass_on(nullptr, &writer); });
  }
}

void VerifyVectors(const Resources& resources, const Path& run, const RunVectors& vectors,
                   VerifyReport& report) {
  for (const auto& [kind, file] : vectors)
    VerifyFile(resources, run / file.name, file.record, report);
}

}  // namespace sluice
