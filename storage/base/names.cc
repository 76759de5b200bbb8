// The spellings that flags, manifests and messages share.
#include <fmt/format.h>

#include <array>

#include "sluice/cluster.h"
#include "sluice/dataset.h"
#include "sluice/formats.h"
#include "sluice/runtime.h"

namespace sluice {

std::string FormatBytes(uint64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto value = static_cast<double>(bytes);
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return value >= 100 ? fmt::format("{:.0f} {}", value, kUnits.at(unit))
                      : fmt::format("{:.3g} {}", value, kUnits.at(unit));
}

std::string_view Name(IoBackend backend) {
  return std::array{"auto", "uring", "pread", "mmap"}.at(static_cast<size_t>(backend));
}

std::string_view Name(Portion portion) {
  return std::array{"whole", "graph", "rows"}.at(static_cast<size_t>(portion));
}

std::string_view Name(Role role) {
  return std::array{"features", "batches", "table"}.at(static_cast<size_t>(role));
}
std::string_view Name(Hold hold) { return hold == Hold::kGraph ? "graph" : "parts"; }

std::string_view Name(FeatureType type) {
  return std::array{"f32", "f16", "bf16"}.at(static_cast<size_t>(type));
}

std::string_view Name(LabelKind kind) {
  return std::array{"none", "class", "multi-label", "real"}.at(static_cast<size_t>(kind));
}

std::string_view Name(FileFormat format) {
  return std::array{"auto",   "text", "parquet", "npy",   "snap",
                    "konect", "mtx",  "metis",   "linqs", "adjlist"}
      .at(static_cast<size_t>(format));
}

std::string_view Name(Remedy remedy) {
  return std::array{"fail", "drop", "keep", "fill", "clamp", "first",
                    "last", "sum",  "min",  "max",  "merge"}
      .at(static_cast<size_t>(remedy));
}

std::string_view Name(IdKind kind) {
  return std::array{"row", "integer", "text"}.at(static_cast<size_t>(kind));
}

std::string_view Name(FeatureScaling scaling) {
  return std::array{"none", "standard", "l1", "l2"}.at(static_cast<size_t>(scaling));
}

std::string_view Name(Split split) {
  return std::array{"train", "valid", "test"}.at(static_cast<size_t>(split));
}

}  // namespace sluice
