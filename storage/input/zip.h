// The directory of a ZIP or ZIP64 file, which is what an .npz file is.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "storage/base/arithmetic.h"
#include "storage/io/file_system.h"

namespace sluice {

struct ZipMember {
  std::string name;  // The member's name, without ".npy".
  Range stored;      // Where its bytes are in the file.
  uint64_t size = 0;
  uint32_t crc = 0;
  bool deflated = false;
};

std::vector<ZipMember> ListZip(FileSystem& fs, const Path& path);

}  // namespace sluice
