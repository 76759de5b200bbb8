#include "storage/io/uring_reader.h"

#include <liburing.h>

#include <cerrno>
#include <deque>
#include <system_error>
#include <vector>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr int kMaxRetries = 16;

[[noreturn]] void FailRing(std::string_view call, int error_number) {
  Fail(ErrorKind::kSystem, "{} failed: {}", call, std::generic_category().message(error_number));
}

class UringReader final : public Reader {
 public:
  UringReader() {
    const int result = io_uring_queue_init(kMaxReads, &ring_, 0);
    if (result < 0) FailRing("io_uring_setup", -result);
  }
  UringReader(const UringReader&) = delete;
  UringReader& operator=(const UringReader&) = delete;
  ~UringReader() override {
    Drain();
    io_uring_queue_exit(&ring_);
  }

  // A sandbox can allow the set-up and still forbid entering the ring.
  void Probe() {
    io_uring_probe* probe = io_uring_get_probe_ring(&ring_);
    const bool reads = probe != nullptr && io_uring_opcode_supported(probe, IORING_OP_READ) != 0;
    io_uring_free_probe(probe);
    if (!reads) Fail(ErrorKind::kSystem, "this kernel's io_uring cannot read (Linux 5.6 can)");
    const int result = io_uring_get_events(&ring_);
    if (result < 0) FailRing("io_uring_enter", -result);
  }

  void Submit(const File& file, std::span<const ReadRequest> requests) override {
    Group& group = groups_.emplace_back(Group{.file = &file, .unfinished = requests.size()});
    group.reads.reserve(requests.size());
    for (const ReadRequest& request : requests) {
      Queue(group.reads.emplace_back(Read{.group = &group, .rest = request}));
    }
    Enter(/*wait_for=*/0);
  }

  void Await() override {
    for (Reap(); groups_.front().unfinished > 0; Reap()) Enter(/*wait_for=*/1);
    const Group group = std::move(groups_.front());
    groups_.pop_front();
    if (group.error != 0) FailSystemCall(group.file->path(), "read", group.error);
    if (group.truncated) FailTruncated(group.file->path(), group.file->Size());
  }

  void Drain() noexcept override {
    // If the ring itself fails there is nothing left to wait with.
    for (Reap(); pending_ > 0 && TryEnter(/*wait_for=*/1) == 0;) Reap();
    groups_.clear();
  }

  IoBackend backend() const override { return IoBackend::kUring; }

 private:
  struct Group;

  struct Read {
    Group* group;
    ReadRequest rest;
    int retries = 0;
  };

  struct Group {
    const File* file;
    size_t unfinished;
    std::vector<Read> reads;
    int error = 0;
    bool truncated = false;
  };

  // The ring has an entry for every read that may be pending.
  void Queue(Read& read) {
    io_uring_sqe* entry = io_uring_get_sqe(&ring_);
    io_uring_prep_read(entry, read.group->file->descriptor(), read.rest.out.data(),
                       read.rest.out.size(), read.rest.offset);
    io_uring_sqe_set_data(entry, &read);
    ++pending_;
  }

  int TryEnter(unsigned wait_for) {
    for (int retries = 0;;) {
      const int result = io_uring_submit_and_wait(&ring_, wait_for);
      if (result >= 0) return 0;
      const bool busy = result == -EAGAIN || result == -EBUSY;
      if (result != -EINTR && !(busy && ++retries < kMaxRetries)) return -result;
    }
  }

  void Enter(unsigned wait_for) {
    if (const int error = TryEnter(wait_for); error != 0) FailRing("io_uring_enter", error);
  }

  void Reap() {
    for (io_uring_cqe* done = nullptr; io_uring_peek_cqe(&ring_, &done) == 0;) {
      Read& read = *static_cast<Read*>(io_uring_cqe_get_data(done));
      const int result = done->res;
      io_uring_cqe_seen(&ring_, done);
      --pending_;
      if (Continues(read, result)) {
        Queue(read);
      } else {
        --read.group->unfinished;
      }
    }
  }

  // Records a read's result, and tells whether the rest of it must be asked for again.
  static bool Continues(Read& read, int result) {
    Group& group = *read.group;
    if (result < 0) {
      if ((result == -EINTR || result == -EAGAIN) && ++read.retries < kMaxRetries) return true;
      group.error = -result;
      return false;
    }
    read.rest = {.offset = read.rest.offset + result, .out = read.rest.out.subspan(result)};
    if (read.rest.out.empty()) return false;
    const bool at_end = result == 0 || (group.file->direct() && result % kBlockBytes != 0);
    group.truncated |= at_end;
    return !at_end;
  }

  io_uring ring_{};
  std::deque<Group> groups_;
  size_t pending_ = 0;
};

}  // namespace

std::unique_ptr<Reader> OpenUringReader() {
  auto reader = std::make_unique<UringReader>();
  reader->Probe();
  return reader;
}

}  // namespace sluice
