#include "steps/javascript_bundler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "core/temporary_folder.h"
#include "core/text.h"
#include "storage/store.h"

namespace headrace {
namespace {

/// Those of hosts/javascript/runtime/modules.ts.
constexpr std::array kBuiltinModules{"headrace", "crypto", "node:crypto", "buffer", "node:buffer"};

/// What lies between the first `before` and the next `after`.
std::string_view Between(std::string_view text, std::string_view before, std::string_view after) {
  const size_t start = text.find(before);
  if (start == std::string_view::npos) return {};
  text.remove_prefix(start + before.size());
  return text.substr(0, text.find(after));
}

/// `report` has esbuild's message on its first line, and any notes in paragraphs below.
Error Explain(std::string_view report) {
  const std::string_view message = report.substr(0, report.find('\n'));
  const std::string_view name = Between(message, "Could not resolve \"", "\"");
  if (name.starts_with("node:") || report.find("is built into node") != std::string_view::npos) {
    return BadUsage("cannot import `{}`: it is built into Node, and this is not Node", name)
        .Hint(
            "code has no files, network or processes; of Node's modules there are only "
            "`node:crypto` and `node:buffer`");
  }
  Error error = BadUsage("{}", message);
  if (name.starts_with('.') || name.starts_with('/')) {
    error.message = fmt::format("cannot import `{}`: there is no such file", name);
  } else if (!name.empty()) {
    error.message = fmt::format("cannot import `{}`: it is in no node_modules folder", name);
    error.hint = "install it with npm in the code's folder, or one above";
  }
  for (const std::string_view line : Split(report.substr(message.size()), '\n')) {
    // Other notes advise flags, which the user cannot set.
    if (line.starts_with("  Did you mean") || line.starts_with("  Use the relative path"))
      error.hint = Trim(line.ends_with(':') ? line.substr(0, line.size() - 1) : line);
  }
  return error;
}

/// esbuild counts bytes from 0, where V8 and editors count characters from 1.
int ColumnOf(const fs::path& file, size_t line, size_t offset) {
  const Result<std::string> text = ReadFile(file);
  const auto lines = Split(text.ok() ? std::string_view(*text) : "", '\n');
  if (line == 0 || line > lines.size()) return static_cast<int>(offset) + 1;
  const auto starts_character = [](char c) { return (static_cast<uint8_t>(c) & 0xC0U) != 0x80U; };
  const std::string_view before = lines[line - 1].substr(0, offset);
  return static_cast<int>(std::ranges::count_if(before, starts_character)) + 1;
}

/// One run of esbuild, in a temporary folder that goes with it.
class Bundler {
 public:
  explicit Bundler(BundlerInput input) : input_(std::move(input)) {}
  Bundler(const Bundler&) = delete;
  Bundler& operator=(const Bundler&) = delete;
  ~Bundler() {
    std::error_code ignored;
    if (!folder_.empty()) fs::remove_all(folder_, ignored);
  }

  Result<Bundle> Run(std::vector<std::string> arguments) {
    HR_TRY(MakeFolder());
    arguments.insert(arguments.begin(), {InstalledFile("esbuild"), entry_});
    // Chrome 146 has our V8. The banner keeps the first line out of the map.
    arguments.insert(
        arguments.end(),
        {"--target=chrome146", "--charset=utf8", "--legal-comments=none", "--banner:js=//",
         "--sourcemap=external", "--sources-content=false", "--abs-paths=log,metafile",
         "--color=false", "--log-level=error", "--outfile=" + (folder_ / "bundle.js").native(),
         "--metafile=" + (folder_ / "contents.json").native()});
    HR_TRY(Execute(arguments));
    return Guarded("cannot read the bundler's output", [this] { return Collect(); });
  }

 private:
  Status MakeFolder() {
    HR_ASSIGN(folder_, MakeTemporaryFolder("bundle"));
    if (!IsRemote(input_.location.native())) {
      entry_ = Canonical(input_.location);
      return {};
    }
    entry_ = folder_ / ("remote" + input_.location.extension().native());
    HR_ASSIGN(const File copy, File::Open(entry_, O_WRONLY | O_CREAT));
    return copy.Write(input_.source);
  }

  Status Execute(std::vector<std::string>& arguments) const {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("start", arguments[0]);
    const File log(ends[0], "the bundler's log");
    File theirs(ends[1], "the bundler's log");

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs.fd(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, theirs.fd(), STDERR_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    // Paths in the bundle are relative to this, so the version is the same wherever the code is.
    posix_spawn_file_actions_addchdir_np(&files, entry_.parent_path().c_str());
    std::vector<char*> words(arguments.size() + 1);
    std::ranges::transform(arguments, words.begin(), [](std::string& word) { return word.data(); });
    const std::array<char*, 1> environment{nullptr};
    pid_t pid = 0;
    const int failure =
        posix_spawn(&pid, words[0], &files, nullptr, words.data(), environment.data());
    posix_spawn_file_actions_destroy(&files);
    theirs = File();
    if (failure != 0) {
      errno = failure;
      return SystemError("start", arguments[0]);
    }

    // It writes nothing until it has finished.
    const auto patience =
        std::min<int64_t>(input_.timeout.count(), std::numeric_limits<int>::max());
    const bool has_finished = log.WaitReadable(static_cast<int>(patience));
    if (!has_finished) kill(pid, SIGKILL);
    const Result<std::string> said = log.ReadAll();
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    if (!has_finished) {
      return BadUsage("bundling took longer than the step's `load_timeout`")
          .At({DisplayPath(input_.location)});
    }
    HR_TRY(said);
    return status == 0 ? Status() : FirstError(*said);
  }

  Error FirstError(std::string_view log) const {
    const std::string_view report = Between(log, "[ERROR] ", "[ERROR] ");
    if (report.empty()) return Failed("the bundler failed: {}", Trim(log));
    Error error = Explain(report);
    error.place = {DisplayPath(input_.location)};
    // The place is "    /path:line:column:", two lines below the message.
    const auto lines = Split(report, '\n');
    if (lines.size() < 3 || !lines[2].starts_with("    /")) return error;
    auto parts = Split(Trim(lines[2]), ':');
    if (parts.size() < 4) return error;
    const uint64_t line = ParseCount(parts[parts.size() - 3]).value_or(0);
    const uint64_t offset = ParseCount(parts[parts.size() - 2]).value_or(0);
    parts.resize(parts.size() - 3);
    const fs::path file = Join(parts, ":");
    error.place = {NameOf(file), static_cast<int>(line), ColumnOf(file, line, offset)};
    return error;
  }

  Result<Bundle> Collect() const {
    HR_ASSIGN(std::string source, ReadFile(folder_ / "bundle.js"));
    HR_ASSIGN(const std::string map_text, ReadFile(folder_ / "bundle.js.map"));
    HR_ASSIGN(const std::string contents_text, ReadFile(folder_ / "contents.json"));
    Json map = Json::parse(map_text);
    for (Json& path : map.at("sources"))
      path = NameOf((folder_ / path.get<std::string>()).lexically_normal());

    // Comments, types and unused code are not in the bundle, but they belong to the version.
    const Json contents = Json::parse(contents_text);
    std::vector<std::string> fingerprints;
    for (const auto& input : contents.at("inputs").items()) {
      if (const Result<std::string> text = ReadFile(input.key()); text.ok())
        fingerprints.push_back(Fingerprint(*text));
    }
    std::ranges::sort(fingerprints);
    source += fmt::format("// {}\n", Fingerprint(Join(fingerprints, "")));

    return Bundle{
        {{"path", NameOf(entry_)}, {"source", std::move(source)}, {"map", std::move(map)}},
        ImportsOrExports(contents)};
  }

  bool ImportsOrExports(const Json& contents) const {
    const Json& entry = contents.at("inputs").at(entry_.native());
    // esbuild makes a default export of `module.exports`, which scripts set for their unit tests.
    if (entry.value("format", "") == "cjs") return false;
    const auto is_statement = [](const Json& use) { return use.at("kind") == "import-statement"; };
    return std::ranges::any_of(entry.at("imports"), is_statement) ||
           !contents.at("outputs").at((folder_ / "bundle.js").native()).at("exports").empty();
  }

  std::string NameOf(const fs::path& file) const {
    return DisplayPath(file == entry_ ? input_.location : file);
  }

  BundlerInput input_;
  fs::path folder_;
  fs::path entry_;
};

}  // namespace

Result<Bundle> BundleModule(const BundlerInput& input) {
  // A package's variant for a web worker counts on neither Node nor a page.
  std::vector<std::string> arguments{"--bundle", "--format=esm", "--platform=browser",
                                     "--conditions=worker,module",
                                     R"(--define:process.env.NODE_ENV="production")"};
  for (const char* name : kBuiltinModules) arguments.push_back(fmt::format("--external:{}", name));
  HR_ASSIGN(Bundle bundle, Bundler(input).Run(std::move(arguments)));
  bundle.script["isModule"] = true;
  return bundle;
}

Result<Bundle> CompileScript(const BundlerInput& input) { return Bundler(input).Run({}); }

}  // namespace headrace
