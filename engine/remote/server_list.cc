#include "engine/remote/server_list.h"

#include <algorithm>
#include <condition_variable>
#include <ranges>

#include "storage/base/fail.h"

namespace sluice {
namespace {

constexpr uint64_t kMaxListBytes = MiB(1);
constexpr std::string_view kSeparators = " \t,";

Address ServerAt(std::string_view text, std::string_view where) {
  const Address address = Address::Parse(text, where);
  if (address.port == 0) {
    Fail(ErrorKind::kUsage, "{}: {} has port 0; give the one that the server printed", where, text);
  }
  return address;
}

void AddOnce(const Address& address, std::vector<Address>& addresses) {
  if (std::ranges::find(addresses, address) == addresses.end()) addresses.push_back(address);
}

}  // namespace

ServerList::ServerList(const Resources& resources, std::span<const std::string> entries,
                       std::string_view flag)
    : resources_(resources) {
  for (const std::string& entry : entries) {
    if (entry.size() > 1 && entry.starts_with('@')) {
      files_.emplace_back(entry.substr(1));
    } else if (entry.find(':') == std::string::npos &&
               resources.fs.KindOf(entry) == PathKind::kFile) {
      Fail(ErrorKind::kUsage, "{0}: {1} is a file; to read the servers from it, write @{1}", flag,
           entry);
    } else {
      AddOnce(ServerAt(entry, flag), fixed_);
    }
  }
  Read(/*strict=*/true);
}

std::vector<Address> ServerList::Read(bool strict) const {
  std::vector<Address> addresses = fixed_;
  for (const Path& file : files_) {
    try {
      if (resources_.fs.KindOf(file) == PathKind::kMissing) continue;
      if (resources_.fs.StampOf(file).bytes > kMaxListBytes) {
        Fail(ErrorKind::kInput, "{}: is too large for a list of servers", file.string());
      }
      const auto opened = resources_.fs.Open(file, Access::kBuffered);
      std::string text(std::min(opened->Size(), kMaxListBytes), '\0');
      text.resize(opened->ReadAt(0, std::as_writable_bytes(std::span(text))));
      ReadLines(file, text, strict, addresses);
    } catch (const Error& error) {
      if (strict) throw;
      resources_.monitor.NoticeOnce(error.what());
    }
  }
  return addresses;
}

void ServerList::ReadLines(const Path& file, std::string_view text, bool strict,
                           std::vector<Address>& addresses) const {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    std::string_view line = text.substr(0, std::min(end, text.substr(0, end).find('#')));
    text.remove_prefix(std::min(end + (text.substr(end).starts_with("\r\n") ? 2 : 1), text.size()));
    while (line.find_first_not_of(kSeparators) != std::string_view::npos) {
      line.remove_prefix(line.find_first_not_of(kSeparators));
      const std::string_view word = line.substr(0, line.find_first_of(kSeparators));
      line.remove_prefix(word.size());
      try {
        AddOnce(ServerAt(word, fmt::format("{}:{}", file.string(), number)), addresses);
      } catch (const Error& error) {
        if (strict) throw;
        resources_.monitor.NoticeOnce(error.what());
      }
    }
  }
}

std::string ServerList::Emptiness() const {
  const Path& file = files_.front();
  return fmt::format(
      "{} {}", file.string(),
      resources_.fs.KindOf(file) == PathKind::kMissing ? "does not exist" : "lists no server");
}

void Pause(double seconds, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds),
                                         [] { return false; });
  if (stop.stop_requested()) FailInterrupted();
}

}  // namespace sluice
