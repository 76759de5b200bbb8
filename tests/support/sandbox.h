#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sluice/error.h"
#include "storage/resources.h"

namespace sluice::test {

// A fresh folder that goes with the object.
class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  Path path_;
};

struct SandboxOptions {
  uint64_t memory = MiB(256);
  int threads = 2;
  IoBackend io = IoBackend::kAuto;
  FileSystem* fs = &LocalFileSystem();
  uint64_t scratch_limit = 0;
};

// The resources of one operation, with a temporary folder that also holds its scratch files.
struct Sandbox {
  explicit Sandbox(const SandboxOptions& options = {});

  TempFolder folder;
  std::vector<std::string> notices;
  std::stop_source stop;
  BufferManager memory;
  ThreadPool pool;
  ScratchSpace scratch;
  Monitor monitor;
  Resources resources;
};

void WriteBytes(const Path& path, std::string_view bytes);
std::string ReadBytes(const Path& path);
void FlipBit(const Path& path, uint64_t offset);

// The folder of real graphs that SLUICE_TEST_DATA names, if it is set and exists.
std::optional<Path> RealData();
inline constexpr std::string_view kNoRealData = "SLUICE_TEST_DATA names no folder of real graphs";

// EXPECT_THAT([&] { ... }, FailsWith(ErrorKind::kInput, "edges.csv:3"));
inline auto FailsWith(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace sluice::test
