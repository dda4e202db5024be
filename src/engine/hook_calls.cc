#include "engine/hook_calls.h"

#include <fcntl.h>

#include <algorithm>

#include "core/json.h"
#include "core/log.h"
#include "core/text.h"

namespace headrace {

HookCalls::HookCalls(const Pipeline& pipeline) : pipeline_(pipeline) {
  for (const auto& hook : pipeline.hooks) {
    std::string name = hook->name();
    for (int nth = 2; std::ranges::count(names_, name) > 0; ++nth)
      name = fmt::format("{} ({})", hook->name(), nth);
    names_.push_back(std::move(name));
  }
  TakeBack();
}

fs::path HookCalls::Folder(int64_t pipeline_id) const {
  return pipeline_.settings.state / fmt::format("pipeline-{}.rows", pipeline_id);
}

void HookCalls::TakeBack() {
  counts_ = {};
  written_.clear();
  written_.resize(pipeline_.sinks.size());
}

Status HookCalls::Add(const Journey& journey, uint64_t dead_letters, int64_t pipeline_id) {
  counts_ += journey.Count();
  counts_.dead += dead_letters;
  for (size_t sink = 0; sink < written_.size(); ++sink)
    HR_TRY(KeepRows(journey, sink, pipeline_id));
  return {};
}

Status HookCalls::KeepRows(const Journey& journey, size_t sink, int64_t pipeline_id) {
  const Records& offered = journey.InputOf(pipeline_.SinkStage(sink));
  std::span<const Failure> rejected = journey.sinks[sink].encoded.rejected;
  std::vector<uint32_t> taken;
  for (uint32_t row = journey.sinks[sink].first_row; row < offered.size(); ++row) {
    if (rejected.empty() || rejected.front().row != row) {
      taken.push_back(row);
    } else {
      rejected = rejected.subspan(1);
    }
  }
  Written& written = written_[sink];
  written.count += taken.size();
  if (taken.empty() || std::ranges::none_of(pipeline_.hooks, &Hook::wants_rows)) return {};
  if (!written.rows) {
    HR_TRY(CreateFolders(Folder(pipeline_id), 0700));
    written.file_name = UniqueId();
    HR_ASSIGN(File file,
              File::Open(Folder(pipeline_id) / written.file_name, O_WRONLY | O_CREAT, 0600));
    // Tells another run of the same filter that it is in use.
    HR_TRY(file.Lock());
    written.rows.emplace(std::move(file));
  }
  HR_ASSIGN(const Records records, Pick(offered, taken));
  return written.rows->Append(records);
}

Result<std::vector<OwedCall>> HookCalls::Prepare(uint64_t commit) {
  std::vector<OwedCall> calls;
  const bool has_rows = std::ranges::any_of(written_, &Written::count);
  for (size_t sink = 0; sink < written_.size(); ++sink) {
    const Written& written = written_[sink];
    // That every record was dropped, or is a dead letter, is worth one call too.
    if (written.count == 0 && (has_rows || sink > 0 || counts_.in == 0)) continue;
    if (written.rows) {
      HR_TRY(written.rows->file().Sync());
      HR_TRY(SyncFolder(Canonical(written.rows->file().name()).parent_path()));
    }
    const Json event{{"id", commit},
                     {"pipeline", pipeline_.name},
                     {"table", pipeline_.sinks[sink]->id()},
                     {"counts",
                      {{"read", counts_.in},
                       {"written", written.count},
                       {"dropped", counts_.dropped},
                       {"dead", counts_.dead}}}};
    for (const std::string& name : names_)
      calls.push_back({name, commit, Dump(event), written.file_name});
  }
  return calls;
}

Status HookCalls::Make(Hook& hook, const OwedCall& call, int64_t pipeline_id) const {
  if (call.rows.empty()) return hook.Run(call.event, nullptr);
  HR_ASSIGN(const File rows, File::Open(Folder(pipeline_id) / call.rows, O_RDONLY));
  return hook.Run(call.event, &rows);
}

Status HookCalls::MakeOwed(Catalog& catalog, int64_t pipeline_id) {
  HR_ASSIGN(const std::vector<OwedCall> calls, catalog.OwedCalls(pipeline_id));
  std::set<std::string> waiting_hooks;
  std::set<std::string> needed_rows;
  outcome_ = {};
  for (const OwedCall& call : calls) {
    if (!waiting_hooks.contains(call.hook)) {
      const auto hook =
          pipeline_.hooks.begin() + (std::ranges::find(names_, call.hook) - names_.begin());
      if (hook == pipeline_.hooks.end()) {
        Log("warning: commit {} still owes a call to {}, which this run does not have; --reset "
            "forgets it",
            call.commit, call.hook);
      } else if (const Status made = Make(**hook, call, pipeline_id); made.ok()) {
        HR_TRY(catalog.ForgetCall(call.id));
        continue;
      } else {
        Log("{} failed after commit {}: {}", call.hook, call.commit, made.error().ToString());
        outcome_ = Failed("all the data is committed, but {} has not succeeded for commit {}",
                          call.hook, call.commit)
                       .Hint("the next run calls it again, and writes nothing twice");
      }
    }
    waiting_hooks.insert(call.hook);
    needed_rows.insert(call.rows);
  }
  RemoveRows(needed_rows, pipeline_id);
  return {};
}

void HookCalls::RemoveRows(const std::set<std::string>& needed, int64_t pipeline_id) const {
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(Folder(pipeline_id), ignored)) {
    if (needed.contains(path.filename())) continue;
    // An empty file may be about to be locked.
    const Result<File> file = File::Open(path, O_RDONLY);
    if (file.ok() && fs::file_size(path, ignored) > 0 && file->TryLock()) fs::remove(path, ignored);
  }
}

}  // namespace headrace
