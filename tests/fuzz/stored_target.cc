// One file of tests/formats at a time is replaced. JSON is sealed again, so that it gets past its
// checksum to the code that reads its members.
#include <cstring>

#include "sluice/engine.h"
#include "storage/format/sealed_json.h"
#include "tests/fuzz/targets.h"
#include "tests/support/sandbox.h"

namespace sluice::test {
namespace {

constexpr std::array kStoredFiles = {"parts/manifest.json",     "triples/manifest.json",
                                     "nodes/run.json",          "nodes/schema.json",
                                     "nodes/usage.json",        "links/run.json",
                                     "walks/run.json",          "walks/checkpoint.json",
                                     "nodes/model.safetensors", "links/checkpoint.safetensors"};
constexpr uint8_t kUnsealed = 0x80;

std::string Resealed(std::string_view text) {
  Json members = Json::parse(text, nullptr, false);
  if (!members.is_object()) throw Error(ErrorKind::kInput, "it is not an object");
  members.erase("checksum");
  return Seal({}, members);
}

size_t HeaderEnd(const std::string& tensors) {
  uint64_t size = 0;
  std::memcpy(&size, tensors.data(), sizeof(size));
  return sizeof(size) + size;
}

Json HeaderOf(const std::string& tensors) {
  return Json::parse(tensors.substr(8, HeaderEnd(tensors) - 8));
}

std::string WithNote(const std::string& tensors, const std::string& note) {
  Json header = HeaderOf(tensors);
  header["__metadata__"]["sluice"] = note;
  const std::string text = header.dump();
  const uint64_t size = text.size();
  return std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + text +
         tensors.substr(HeaderEnd(tensors));
}

void UseFolder(const Path& home, const std::string& name) {
  Engine engine(
      {.memory = MiB(64), .threads = 1, .io = IoBackend::kPread, .devices = {{DeviceKind::kCpu}}});
  engine.Verify(home / name);
  if (!engine.IsRun(home / name)) {
    NeighbourLoader(home / name, {.fanout = {2}}, engine.options()).Next();
    return;
  }
  engine.OpenRun(home / name);
  engine.Predict(home / name, {.out = home / "out.csv",
                               .dataset = home / (name == "links" ? "triples" : "parts"),
                               .embeddings = name != "nodes",
                               .force = true});
}

}  // namespace

FuzzTarget StoredTarget() {
  const auto home = std::make_shared<TempFolder>();
  std::filesystem::copy(Path(SLUICE_TESTS) / "formats/1", home->path(),
                        std::filesystem::copy_options::recursive);
  FuzzTarget target;
  std::vector<std::string> originals;
  for (const std::string_view name : kStoredFiles) {
    const std::string& bytes = originals.emplace_back(ReadBytes(*home / name));
    const int choice = static_cast<int>(originals.size()) - 1;
    const Json json = Json::parse(
        name.ends_with("json") ? bytes
                               : HeaderOf(bytes)["__metadata__"]["sluice"].get<std::string>());
    target.seeds.push_back(Seed(choice, json.dump()));
    if (name.ends_with("model.safetensors"))
      target.seeds.push_back(Seed(kUnsealed | choice, bytes));
  }
  target.run = [home, originals](uint8_t choice, std::string_view input) {
    const size_t index = (choice & ~kUnsealed) % kStoredFiles.size();
    const Path name = kStoredFiles.at(index);
    std::string bytes = (choice & kUnsealed) == 0 ? Resealed(input) : std::string(input);
    if ((choice & kUnsealed) == 0 && name.extension() != ".json")
      bytes = WithNote(originals[index], bytes);
    const std::shared_ptr<void> restore(nullptr,
                                        [&](void*) { WriteBytes(*home / name, originals[index]); });
    WriteBytes(*home / name, bytes);
    UseFolder(home->path(), name.parent_path());
  };
  return target;
}

}  // namespace sluice::test
