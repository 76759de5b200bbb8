// The frames of one connection. sluice.thrift describes them.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "net/thrift/socket.h"
#include "storage/base/stopwatch.h"

namespace sluice {

// One end of a connection. Whatever breaks the framing throws kNetwork.
class Link {
 public:
  static constexpr size_t kMostMessageBytes = KiB(64);

  // The link adds the bytes that it moves to the two counters.
  Link(std::unique_ptr<Socket> socket, DeadlineCheck check_deadline, std::atomic<uint64_t>& sent,
       std::atomic<uint64_t>& received);

  // Both writes are buffered until Flush.
  void WriteMessage(std::span<const std::byte> message);
  void WriteAttachment(std::span<const std::byte> bytes);
  void Flush();
  // Flushes, or if there is nothing to, says that this end is still working.
  void Beat();

  // Waits for anything to arrive. Returns false if the other end has closed instead.
  bool AwaitInput();
  std::vector<std::byte> ReadMessage();
  // Fills `out`, or returns false if a message comes before it is full.
  bool ReadAttachment(std::span<std::byte> out);

  // The time since any byte arrived, and since the frame that is being written was begun.
  double SilentSeconds() const { return heard_.Seconds(); }
  double WritingSeconds() const { return writing_.Seconds(); }

 private:
  void ReadExactly(std::span<std::byte> out);
  size_t Receive(std::span<std::byte> out);
  // Reads the next frame's header, skipping beats. Returns whether the frame is a message.
  bool NextFrame();
  void OpenFrame(uint32_t header);
  void Transmit(std::span<const std::byte> body);

  std::unique_ptr<Socket> socket_;
  DeadlineCheck check_deadline_;
  std::atomic<uint64_t>& sent_;
  std::atomic<uint64_t>& received_;
  Stopwatch heard_;
  Stopwatch writing_;

  std::vector<std::byte> input_;
  std::span<const std::byte> unread_;
  uint64_t left_in_frame_ = 0;
  bool in_message_ = false;
  std::vector<std::byte> output_;
  std::optional<size_t> open_frame_;  // Where an attachment's header is in `output_`.
};

}  // namespace sluice
