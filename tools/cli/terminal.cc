#include "tools/cli/terminal.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace sluice::cli {
namespace {

constexpr auto kBarInterval = std::chrono::milliseconds(100);
constexpr auto kLineInterval = std::chrono::seconds(10);
constexpr size_t kBarWidth = 20;
constexpr std::string_view kEraseLine = "\r\x1b[K";

// Progress is a courtesy, so a closed stderr is no error.
void Write(std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

std::string FormatCount(uint64_t count) { return fmt::format("{}", fmt::group_digits(count)); }

std::string FormatDuration(double seconds) {
  if (seconds < 60) return fmt::format("{:.{}f} s", seconds, seconds < 10 ? 2 : 1);
  const auto whole = static_cast<uint64_t>(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

std::string Printable(std::string_view text) {
  std::string printable;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if ((code < 0x20 && letter != '\n') || code == 0x7F) {
      printable += fmt::format("\\x{:02x}", code);
    } else {
      printable += letter;
    }
  }
  return printable;
}

std::optional<std::string> ProgressMeter::Line(const Progress& progress) {
  const Clock::time_point now = Clock::now();
  const bool new_stage = progress.stage != stage_ || progress.done < stage_first_;
  if (new_stage) {
    stage_ = progress.stage;
    stage_first_ = progress.done;
    stage_start_ = now;
  }
  const bool due = bar_ ? new_stage || now - last_shown_ >= kBarInterval
                        : !new_stage && now - last_shown_ >= kLineInterval;
  if (!due) return std::nullopt;
  last_shown_ = now;
  return Printable(Describe(progress, now));
}

std::string ProgressMeter::Describe(const Progress& progress, Clock::time_point now) const {
  const bool bytes = progress.unit == "bytes";
  const auto amount = bytes ? FormatBytes : FormatCount;
  std::string line = stage_ + ": ";
  if (bar_ && progress.total > 0) {
    const size_t filled = std::min(progress.done, progress.total) * kBarWidth / progress.total;
    line += fmt::format("[{:.<{}}] ", std::string(filled, '#'), kBarWidth);
  }
  line += amount(progress.done);
  if (progress.total > 0) line += "/" + amount(progress.total);
  if (!bytes) line += fmt::format(" {}", progress.unit);
  if (progress.done == stage_first_) return line;

  const double rate = static_cast<double>(progress.done - stage_first_) /
                      std::chrono::duration<double>(now - stage_start_).count();
  line += rate < 100 ? fmt::format(", {:.1f}/s", rate)
                     : fmt::format(", {}/s", amount(static_cast<uint64_t>(rate)));
  if (progress.total > progress.done) {
    const double left = static_cast<double>(progress.total - progress.done) / rate;
    line += fmt::format(", {} left", FormatDuration(left));
  }
  return line;
}

Terminal::Terminal() : interactive_(isatty(STDERR_FILENO) != 0), meter_(interactive_) {}

void Terminal::Show(const Progress& progress) {
  const std::optional<std::string> line = meter_.Line(progress);
  if (!line) return;
  Write(interactive_ ? std::string(kEraseLine) + line->substr(0, TerminalWidth() - 1)
                     : *line + "\n");
  bar_shown_ = interactive_;
}

void Terminal::Say(std::string_view line) {
  Clear();
  Write(Printable(line) + "\n");
  meter_.Postpone();
}

void Terminal::Clear() {
  if (bar_shown_) Write(kEraseLine);
  bar_shown_ = false;
}

}  // namespace sluice::cli
