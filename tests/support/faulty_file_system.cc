#include "tests/support/faulty_file_system.h"

#include <utility>

#include "storage/base/arithmetic.h"
#include "tests/support/sandbox.h"

namespace sluice::test {

namespace stdfs = std::filesystem;

// A file or a folder, whatever its name.
struct FaultyFileSystem::Node {
  bool folder = false;
  Entries entries;
  Entries durable_entries;
  std::string durable_bytes;
};

class FaultyFileSystem::FaultyFile final : public File {
 public:
  FaultyFile(FaultyFileSystem& disk, std::unique_ptr<File> file, std::shared_ptr<Node> node = {})
      : disk_(disk), file_(std::move(file)), node_(std::move(node)) {}

  size_t ReadAt(uint64_t offset, std::span<std::byte> out) const override {
    std::ranges::fill(out.first(std::min<size_t>(out.size(), 64)), std::byte{0xEE});
    disk_.Count(path(), "read");
    return file_->ReadAt(offset, out);
  }

  void WriteAt(uint64_t offset, std::span<const std::byte> data) override {
    const bool alive = !disk_.fault_fired();
    try {
      disk_.Count(path(), "write");
    } catch (const Error&) {
      if (alive)
        file_->WriteAt(offset, data.first(RoundDown(data.size() / 2, direct() ? kBlockBytes : 1)));
      throw;
    }
    file_->WriteAt(offset, data);
  }

  // The model is what makes it durable, so the real disk is spared the wait.
  void Sync() override {
    disk_.Count(path(), "flush to disk");
    if (node_) node_->durable_bytes = ReadBytes("/proc/self/fd/" + std::to_string(descriptor()));
  }

  uint64_t Size() const override {
    disk_.Count(path(), "inspect");
    return file_->Size();
  }

  const Path& path() const override { return file_->path(); }
  bool direct() const override { return file_->direct(); }
  int descriptor() const override { return file_->descriptor(); }

 private:
  FaultyFileSystem& disk_;
  std::unique_ptr<File> file_;
  std::shared_ptr<Node> node_;
};

FaultyFileSystem::FaultyFileSystem(Path root) : root_(std::move(root)), tree_(Load(root_)) {}

void FaultyFileSystem::FailCall(int64_t n, int error_number) {
  const std::scoped_lock lock(mutex_);
  countdown_ = n;
  error_number_ = error_number;
  dying_ = fired_ = false;
}

void FaultyFileSystem::DieAtCall(int64_t n) {
  FailCall(n, EIO);
  const std::scoped_lock lock(mutex_);
  dying_ = true;
}

bool FaultyFileSystem::fault_fired() const {
  const std::scoped_lock lock(mutex_);
  return fired_;
}

void FaultyFileSystem::Heal() {
  const std::scoped_lock lock(mutex_);
  countdown_ = -1;
  dying_ = false;
}

void FaultyFileSystem::LosePower() {
  Heal();
  for (const std::string& name : LocalFileSystem().List(root_))
    LocalFileSystem().Remove(root_ / name);
  Restore(*tree_, root_);
  tree_ = Load(root_);
}

void FaultyFileSystem::Count(const Path& path, std::string_view action) {
  const std::scoped_lock lock(mutex_);
  if (countdown_-- != 0 && !(dying_ && fired_)) return;
  fired_ = true;
  FailSystemCall(path, action, error_number_);
}

std::shared_ptr<FaultyFileSystem::Node>* FaultyFileSystem::Slot(const Path& path) {
  std::shared_ptr<Node>* slot = &tree_;
  for (const Path& part : stdfs::absolute(path).lexically_normal().lexically_relative(root_)) {
    if (part == "..") return nullptr;
    if (part.empty() || part == ".") continue;
    if (!*slot) *slot = std::make_shared<Node>(Node{.folder = true});
    slot = &(*slot)->entries[part];
  }
  return slot;
}

std::shared_ptr<FaultyFileSystem::Node> FaultyFileSystem::Load(const Path& path) {
  auto node = std::make_shared<Node>(Node{.folder = stdfs::is_directory(path)});
  if (!node->folder) {
    node->durable_bytes = ReadBytes(path);
    return node;
  }
  for (const std::string& name : LocalFileSystem().List(path)) {
    node->entries[name] = Load(path / name);
  }
  node->durable_entries = node->entries;
  return node;
}

void FaultyFileSystem::Restore(const Node& folder, const Path& path) {
  stdfs::create_directories(path);
  for (const auto& [name, node] : folder.durable_entries) {
    if (!node) continue;
    node->folder ? Restore(*node, path / name) : WriteBytes(path / name, node->durable_bytes);
  }
}

std::unique_ptr<File> FaultyFileSystem::Open(const Path& path, Access access) {
  Count(path, "open");
  return std::make_unique<FaultyFile>(*this, LocalFileSystem().Open(path, access));
}

std::unique_ptr<File> FaultyFileSystem::OpenPipe(const Path& path) {
  Count(path, "open");
  return std::make_unique<FaultyFile>(*this, LocalFileSystem().OpenPipe(path));
}

std::unique_ptr<File> FaultyFileSystem::Create(const Path& path, Access access) {
  Count(path, "create");
  auto file = LocalFileSystem().Create(path, access);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Node>* slot = Slot(path);
  if (slot == nullptr) return std::make_unique<FaultyFile>(*this, std::move(file));
  if (!*slot) *slot = std::make_shared<Node>();
  (*slot)->durable_bytes.clear();  // Emptying a file may reach the disk at once.
  return std::make_unique<FaultyFile>(*this, std::move(file), *slot);
}

std::unique_ptr<File> FaultyFileSystem::Reopen(const Path& path, Access access) {
  Count(path, "open");
  auto file = LocalFileSystem().Reopen(path, access);
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Node>* slot = Slot(path);
  return std::make_unique<FaultyFile>(*this, std::move(file), slot == nullptr ? nullptr : *slot);
}

std::unique_ptr<File> FaultyFileSystem::CreateUnnamed(const Path& folder, Access access) {
  Count(folder, "create a scratch file");
  return std::make_unique<FaultyFile>(*this, LocalFileSystem().CreateUnnamed(folder, access));
}

PathKind FaultyFileSystem::KindOf(const Path& path) {
  Count(path, "inspect");
  return LocalFileSystem().KindOf(path);
}

FileStamp FaultyFileSystem::StampOf(const Path& path) {
  Count(path, "inspect");
  return LocalFileSystem().StampOf(path);
}

std::vector<std::string> FaultyFileSystem::List(const Path& folder) {
  Count(folder, "list");
  return LocalFileSystem().List(folder);
}

uint64_t FaultyFileSystem::FreeSpace(const Path& folder) {
  Count(folder, "inspect");
  return LocalFileSystem().FreeSpace(folder);
}

void FaultyFileSystem::CreateFolders(const Path& folder) {
  Count(folder, "create");
  LocalFileSystem().CreateFolders(folder);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Node>* slot = Slot(folder);
  if (slot != nullptr && !*slot) *slot = std::make_shared<Node>(Node{.folder = true});
}

void FaultyFileSystem::Rename(const Path& from, const Path& to) {
  Count(to, "put in place");
  LocalFileSystem().Rename(from, to);
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<Node>* source = Slot(from);
  std::shared_ptr<Node>* target = Slot(to);
  if (source != nullptr && target != nullptr) *target = std::exchange(*source, nullptr);
}

bool FaultyFileSystem::Link(const Path& from, const Path& to) {
  Count(to, "link");
  if (!links_ || !LocalFileSystem().Link(from, to)) return false;
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Node>* source = Slot(from);
  if (std::shared_ptr<Node>* target = Slot(to))
    *target = source != nullptr && *source ? *source : Load(to);
  return true;
}

void FaultyFileSystem::Remove(const Path& path) {
  Count(path, "remove");
  LocalFileSystem().Remove(path);
  const std::scoped_lock lock(mutex_);
  if (std::shared_ptr<Node>* slot = Slot(path)) slot->reset();
}

void FaultyFileSystem::SyncFolder(const Path& folder) {
  Count(folder, "flush to disk");
  const std::scoped_lock lock(mutex_);
  const std::shared_ptr<Node>* slot = Slot(folder);
  if (slot != nullptr && *slot) (*slot)->durable_entries = (*slot)->entries;
}

std::unique_ptr<FolderLock> FaultyFileSystem::TryLock(const Path& folder) {
  Count(folder, "open");
  return LocalFileSystem().TryLock(folder);
}

}  // namespace sluice::test
