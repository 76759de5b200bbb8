#include "net/thrift/link.h"

#include <arpa/inet.h>

#include <algorithm>
#include <cstring>

#include "storage/base/fail.h"
#include "storage/base/limits.h"

namespace sluice {
namespace {

constexpr uint32_t kAttachmentBit = 1U << 31;
// More than this goes between the caller's memory and the socket with no copy of ours.
constexpr size_t kBufferBytes = KiB(32);
// A deadline is for one frame, so this sets the slowest link that works.
constexpr size_t kFrameBytes = MiB(1);

void StoreHeader(uint32_t header, std::byte* to) {
  header = htonl(header);
  std::memcpy(to, &header, sizeof(header));
}

}  // namespace

Link::Link(std::unique_ptr<Socket> socket, DeadlineCheck check_deadline,
           std::atomic<uint64_t>& sent, std::atomic<uint64_t>& received)
    : socket_(std::move(socket)),
      check_deadline_(std::move(check_deadline)),
      sent_(sent),
      received_(received),
      input_(KiB(4)) {}

void Link::OpenFrame(uint32_t header) {
  open_frame_.reset();
  output_.resize(output_.size() + sizeof(header));
  StoreHeader(header, &output_[output_.size() - sizeof(header)]);
}

void Link::Transmit(std::span<const std::byte> body) {
  writing_ = {};
  socket_->Write(output_, body, check_deadline_);
  sent_ += output_.size() + body.size();
  output_.clear();
  open_frame_.reset();
}

void Link::WriteMessage(std::span<const std::byte> message) {
  OpenFrame(message.size());
  output_.insert(output_.end(), message.begin(), message.end());
}

void Link::WriteAttachment(std::span<const std::byte> bytes) {
  while (bytes.size() >= kBufferBytes) {
    const size_t size = std::min(bytes.size(), kFrameBytes);
    OpenFrame(kAttachmentBit | size);
    Transmit(bytes.first(size));
    bytes = bytes.subspan(size);
  }
  if (bytes.empty()) return;
  const size_t frame = open_frame_.value_or(output_.size());
  if (!open_frame_) OpenFrame(kAttachmentBit);
  open_frame_ = frame;
  output_.insert(output_.end(), bytes.begin(), bytes.end());
  StoreHeader(kAttachmentBit | (output_.size() - frame - sizeof(uint32_t)), &output_[frame]);
  if (output_.size() >= kBufferBytes) Flush();
}

void Link::Flush() { Transmit({}); }

void Link::Beat() {
  if (output_.empty()) OpenFrame(kAttachmentBit);
  Flush();
}

size_t Link::Receive(std::span<std::byte> out) {
  const size_t read = socket_->ReadSome(out, check_deadline_);
  received_ += read;
  if (read > 0) heard_ = {};
  return read;
}

bool Link::AwaitInput() {
  if (unread_.empty()) unread_ = std::span(input_).first(Receive(input_));
  return !unread_.empty();
}

void Link::ReadExactly(std::span<std::byte> out) {
  while (!out.empty()) {
    size_t read = 0;
    if (unread_.empty() && out.size() >= input_.size()) {
      read = Receive(out);
    } else if (AwaitInput()) {
      read = std::min(out.size(), unread_.size());
      std::memcpy(out.data(), unread_.data(), read);
      unread_ = unread_.subspan(read);
    }
    if (read == 0) Fail(ErrorKind::kNetwork, "the connection was closed");
    out = out.subspan(read);
  }
}

bool Link::NextFrame() {
  while (left_in_frame_ == 0 && !in_message_) {
    uint32_t header = 0;
    ReadExactly(std::as_writable_bytes(std::span(&header, 1)));
    header = ntohl(header);
    in_message_ = (header & kAttachmentBit) == 0;
    left_in_frame_ = header & ~kAttachmentBit;
    if (const uint64_t limit = in_message_ ? kMostMessageBytes : kMaxFrameBytes;
        left_in_frame_ > limit) {
      Fail(
          ErrorKind::kNetwork,
          "it sent a frame of {}, and the limit is {}: it is not Sluice, or only one end has --tls",
          FormatBytes(left_in_frame_), FormatBytes(limit));
    }
    if (left_in_frame_ == 0)
      check_deadline_();  // Beats may come so fast that there is never a wait.
  }
  return in_message_;
}

std::vector<std::byte> Link::ReadMessage() {
  if (!NextFrame()) Fail(ErrorKind::kNetwork, "it sent bytes that no call accounts for");
  std::vector<std::byte> message(std::exchange(left_in_frame_, 0));
  in_message_ = false;
  ReadExactly(message);
  return message;
}

bool Link::ReadAttachment(std::span<std::byte> out) {
  while (!out.empty()) {
    if (NextFrame()) return false;
    const size_t size = std::min<uint64_t>(out.size(), left_in_frame_);
    ReadExactly(out.first(size));
    left_in_frame_ -= size;
    out = out.subspan(size);
  }
  return true;
}

}  // namespace sluice
