// Parameters in a safetensors file, with a sealed note in its metadata that also holds the checksum
// of the tensors. Any safetensors reader opens it.
#pragma once

#include <span>
#include <string_view>

#include "engine/nn/parameters.h"
#include "storage/format/sealed_json.h"
#include "storage/io/file_system.h"

namespace sluice {

struct TensorGroup {
  TensorGroup(std::string_view before, const Parameters& parameters)
      : prefix(before), tensors(parameters.tensors()), bytes(parameters.bytes()) {}
  // Doubles that are shaped as `parameters`.
  TensorGroup(std::string_view before, const Parameters& parameters, std::span<double> values)
      : prefix(before),
        tensors(parameters.tensors()),
        bytes(std::as_writable_bytes(values)),
        wide(true) {}

  std::string_view prefix;  // What each tensor's name starts with.
  std::span<const TensorSpec> tensors;
  std::span<std::byte> bytes;
  bool wide = false;
};

// Writes atomically: `path` holds the old file or the whole new one, whatever fails.
void WriteTensorFile(FileSystem& fs, const Path& path, const SealedFormat& format, Json note,
                     std::span<const TensorGroup> groups);

// Fills `groups`, which must be those that were written, and returns the note. With no groups it
// reads only the note. Throws kDamaged, naming the file, on any mismatch.
Json ReadTensorFile(FileSystem& fs, const Path& path, const SealedFormat& format,
                    std::span<const TensorGroup> groups);

}  // namespace sluice
