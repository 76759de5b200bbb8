#include "storage/base/code_pages.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "storage/base/arithmetic.h"

namespace sluice {
namespace {

// The addresses, in whole pages, of the segments that the loader mapped without write access.
std::vector<Range> ReadOnlySegments() {
  std::vector<Range> segments;
  const auto add = [](dl_phdr_info* object, size_t /*size*/, void* list) {
    const uint64_t page = getpagesize();
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
      const uint64_t begin = object->dlpi_addr + segment.p_vaddr;
      std::vector<Range>& found = *static_cast<std::vector<Range>*>(list);
      const Range pages{RoundDown(begin, page), RoundUp(begin + segment.p_memsz, page)};
      // The kernel joins neighbours that have the same access.
      if (!found.empty() && found.back().end == pages.begin) {
        found.back().end = pages.end;
      } else {
        found.push_back(pages);
      }
    }
    return 0;
  };
  dl_iterate_phdr(add, &segments);
  return segments;
}

struct Mapping {
  Range addresses;
  uint64_t resident = 0;  // The resident bytes.
  uint64_t changed = 0;   // Bytes that are no longer the file's, such as a debugger's breakpoints.
};

std::vector<Mapping> ReadMappings() {
  std::vector<Mapping> mappings;
  std::ifstream file("/proc/self/smaps");
  for (std::string line; std::getline(file, line);) {
    const char* const end = line.data() + line.size();
    const auto bytes = [&] { return std::stoull(line.substr(line.find(':') + 1)) << 10; };
    Range addresses;
    const char* const dash = std::from_chars(line.data(), end, addresses.begin, 16).ptr;
    if (*dash == '-') {
      std::from_chars(dash + 1, end, addresses.end, 16);
      mappings.push_back({addresses});
    } else if (line.starts_with("Rss:")) {
      mappings.back().resident = bytes();
    } else if (line.starts_with("Anonymous:")) {
      mappings.back().changed = bytes();
    }
  }
  return mappings;
}

}  // namespace

uint64_t ReleaseCodePages() {
  const std::vector<Range> segments = ReadOnlySegments();
  uint64_t rest = 0;
  for (const Mapping& mapping : ReadMappings()) {
    const Range& addresses = mapping.addresses;
    const bool code = mapping.changed == 0 && std::ranges::any_of(segments, [&](Range segment) {
                        return segment.begin <= addresses.begin && addresses.end <= segment.end;
                      });
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gave the address as text.
    void* const start = reinterpret_cast<void*>(addresses.begin);
    if (!code || madvise(start, addresses.size(), MADV_DONTNEED) != 0) rest += mapping.resident;
  }
  return rest;
}

}  // namespace sluice
