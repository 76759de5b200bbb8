#include "tests/support/sandbox.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

namespace sluice::test {

TempFolder::TempFolder() {
  std::string name = std::filesystem::temp_directory_path() / "sluice-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) FailSystemCall(name, "create", errno);
  path_ = name;
}

TempFolder::~TempFolder() {
  try {
    LocalFileSystem().Remove(path_);
  } catch (const Error& error) {
    ADD_FAILURE() << error.what();
  }
}

Sandbox::Sandbox(const SandboxOptions& options)
    : memory(options.memory),
      pool(options.threads),
      scratch(*options.fs, folder.path(), options.scratch_limit),
      monitor({.notice = [this](std::string_view text) { notices.emplace_back(text); },
               .stop = stop.get_token()}),
      resources{.fs = *options.fs,
                .memory = memory,
                .pool = pool,
                .scratch = scratch,
                .monitor = monitor,
                .io = options.io} {}

void WriteBytes(const Path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

std::string ReadBytes(const Path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

void FlipBit(const Path& path, uint64_t offset) {
  std::string bytes = ReadBytes(path);
  bytes.at(offset) ^= 4;
  WriteBytes(path, bytes);
}

std::optional<Path> RealData() {
  const char* folder = std::getenv("SLUICE_TEST_DATA");  // NOLINT(concurrency-mt-unsafe)
  if (folder == nullptr || !std::filesystem::is_directory(folder)) return std::nullopt;
  return folder;
}

}  // namespace sluice::test
