#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sluice/runtime.h"

namespace sluice::cli {

// A count for a person: "1,234,567".
std::string FormatCount(uint64_t count);
// A time for a person: "0.42 s", "3 min 20 s", "2 h 05 min".
std::string FormatDuration(double seconds);
// `text` with \xNN for each control character, which a file could use to drive the terminal.
std::string Printable(std::string_view text);

// Turns progress into a line for a person, with a rate and the time that is left.
class ProgressMeter {
 public:
  // A line with a bar is redrawn in place, and so is due much more often than one without.
  explicit ProgressMeter(bool bar) : bar_(bar) {}

  // The line to show, or nothing if the last one is recent enough.
  std::optional<std::string> Line(const Progress& progress);
  // Starts the wait for the next line again, after something else was shown.
  void Postpone() { last_shown_ = Clock::now(); }

 private:
  using Clock = std::chrono::steady_clock;

  std::string Describe(const Progress& progress, Clock::time_point now) const;

  bool bar_;
  std::string stage_;
  uint64_t stage_first_ = 0;
  Clock::time_point stage_start_;
  Clock::time_point last_shown_ = Clock::now();
};

// Progress and notices on stderr: a bar on a terminal, and a line now and then elsewhere.
class Terminal {
 public:
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() { Clear(); }

  void Show(const Progress& progress);
  void Say(std::string_view line);
  // Removes the bar.
  void Clear();

 private:
  bool interactive_;
  ProgressMeter meter_;
  bool bar_shown_ = false;
};

}  // namespace sluice::cli
