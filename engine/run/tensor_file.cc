// A safetensors file is the size of its header as a uint64, the header as JSON, and then the data.
#include "engine/run/tensor_file.h"

#include <string>

#include "sluice/runtime.h"
#include "storage/format/checksum.h"
#include "storage/format/publish.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxHeaderBytes = MiB(32);
constexpr std::string_view kMetadata = "__metadata__";

Json HeaderOf(const std::string& sealed_note, std::span<const TensorGroup> groups) {
  Json header = {{kMetadata, {{"format", "pt"}, {"sluice", sealed_note}}}};
  uint64_t base = 0;
  for (const TensorGroup& group : groups) {
    const size_t element = group.wide ? sizeof(double) : sizeof(float);
    for (const TensorSpec& spec : group.tensors) {
      header[std::string(group.prefix) + spec.name] = {
          {"dtype", group.wide ? "F64" : "F32"},
          {"shape", spec.shape},
          {"data_offsets",
           {base + (spec.floats.begin * element), base + (spec.floats.end * element)}}};
    }
    base += group.bytes.size();
  }
  return header;
}

std::string DigestOf(std::span<const TensorGroup> groups) {
  uint64_t hash = 0;
  for (const TensorGroup& group : groups) {
    hash = Hash(group.bytes, hash);
  }
  return HexDigest(hash);
}

[[noreturn]] void FailDamaged(const Path& path, std::string_view how) {
  Fail(ErrorKind::kDamaged, "{}: is damaged: {}; restore a copy, or train again", path.string(),
       how);
}

}  // namespace

void WriteTensorFile(FileSystem& fs, const Path& path, const SealedFormat& format, Json note,
                     std::span<const TensorGroup> groups) {
  note["tensors_digest"] = DigestOf(groups);
  std::string header = HeaderOf(Seal(format, note), groups).dump();
  header.resize(RoundUp(header.size(), sizeof(uint64_t)), ' ');
  const uint64_t header_bytes = header.size();
  StagedFile file(fs, path);
  file.Append(std::as_bytes(std::span(&header_bytes, 1)));
  file.Append(BytesOf(header));
  for (const TensorGroup& group : groups) file.Append(group.bytes);
  file.Commit();
}

Json ReadTensorFile(FileSystem& fs, const Path& path, const SealedFormat& format,
                    std::span<const TensorGroup> groups) {
  const auto file = fs.Open(path, Access::kBuffered);
  uint64_t header_bytes = 0;
  file->ReadExactly(0, std::as_writable_bytes(std::span(&header_bytes, 1)));
  if (header_bytes > std::min(kMaxHeaderBytes, file->Size())) {
    FailDamaged(path, "its header is cut short");
  }
  std::string text(header_bytes, '\0');
  file->ReadExactly(sizeof header_bytes, std::as_writable_bytes(std::span(text)));
  return ParseMembers(path, [&] {
    const Json header = Json::parse(text);
    const auto sealed_note = header.at(kMetadata).at("sluice").get<std::string>();
    Json note = Unseal(sealed_note, path, format);
    if (groups.empty()) return note;

    if (header != HeaderOf(sealed_note, groups)) FailDamaged(path, "its tensors are not the run's");
    uint64_t offset = sizeof header_bytes + header_bytes;
    for (const TensorGroup& group : groups) {
      file->ReadExactly(offset, group.bytes);
      offset += group.bytes.size();
    }
    if (offset != file->Size() || note.at("tensors_digest") != DigestOf(groups)) {
      FailDamaged(path, "its tensors fail their checksum");
    }
    return note;
  });
}

}  // namespace sluice
