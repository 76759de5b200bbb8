#include "storage/output/result_file.h"

#include <algorithm>

#include "storage/input/cell.h"

namespace sluice {

size_t ResultFile::BatchRows(const ResultSpec& spec) {
  const uint64_t most =
      std::clamp<uint64_t>(MiB(2) / (std::max(spec.dim, 1U) * sizeof(float)), 1, 32'768);
  return std::clamp<uint64_t>(spec.rows, 1, most);
}

std::vector<int64_t> IntegerLabels(const ResultSpec& spec) {
  std::vector<int64_t> values;
  for (const std::string& label : spec.labels) {
    const auto value = IntegerOf(label);
    if (!value) return {};
    values.push_back(*value);
  }
  return values;
}

}  // namespace sluice
