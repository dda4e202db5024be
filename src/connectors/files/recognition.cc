#include "connectors/files/recognition.h"

#include <algorithm>
#include <map>

#include "connectors/files/archives.h"
#include "core/text.h"
#include "storage/locations.h"

namespace headrace {
namespace {

using Verdict = Recognition::Verdict;

struct KnownSplit {
  std::string id;
  FileCursor cursor;
  bool claimed = false;
};

class Recogniser {
 public:
  explicit Recogniser(const OpenReader& open) : open_(open) {}

  Status Load(const Checkpoint& checkpoint) {
    splits_.reserve(checkpoint.size());
    for (const auto& [id, position] : checkpoint) {
      // Such as `table:...`, from when the sink was fed by another kind of source.
      if (id.find(':') != std::string::npos) continue;
      HR_ASSIGN(FileCursor cursor, FileCursor::From(position));
      splits_.push_back({id, std::move(cursor)});
    }
    // Where two fit a file, the one that has read more of it is the right one.
    std::ranges::stable_sort(splits_, std::greater(),
                             [](const KnownSplit& split) { return split.cursor.bookmark.offset; });
    for (KnownSplit& split : splits_) {
      by_path_[split.cursor.path].push_back(&split);
      if (split.cursor.bookmark.offset > 0) by_head_[split.cursor.head_hash].push_back(&split);
    }
    return {};
  }

  Status MatchByName(const InputFile& file, Recognition& found) {
    const std::string stamp = StampOf(file);
    for (KnownSplit* split : by_path_[file.path]) {
      if (!stamp.empty() && stamp == split->cursor.stamp)
        return Claim(*split, Verdict::kUntouched, found);
    }
    for (KnownSplit* split : by_path_[file.path]) {
      if (split->cursor.bookmark.offset == 0) continue;
      HR_ASSIGN(const bool holds, Holds(file, *split));
      if (holds) return Claim(*split, Verdict::kKnown, found);
    }
    return {};
  }

  Status MatchByContent(const InputFile& file, Recognition& found) {
    if (by_head_.empty()) return {};
    HR_ASSIGN(const auto reader, open_(file));
    HR_ASSIGN(const std::string_view head, reader->Head());
    for (size_t size = FileCursor::HeadSize(head.size()); size > 0; size /= 2) {
      const auto alike = by_head_.find(Fingerprint(head.substr(0, size)));
      if (alike == by_head_.end()) continue;
      for (KnownSplit* split : alike->second) {
        if (split->claimed) continue;
        // The same bytes in another partition are other rows.
        if (IsBinary(file.format) && !file.partition.empty() &&
            PartitionOf(file.path) != PartitionOf(split->cursor.path))
          continue;
        HR_ASSIGN(const bool holds, Holds(file, *split));
        if (!holds) continue;
        HR_ASSIGN(const bool is_copy, IsStillInPlace(*split, file.format));
        if (!is_copy) return Claim(*split, Verdict::kKnown, found);
      }
    }
    return {};
  }

  /// For a file that has matched no content, once all the others have had their turn.
  Status MatchRemaining(const InputFile& file, Recognition& found) {
    for (KnownSplit* split : by_path_[file.path]) {
      if (split->claimed) continue;
      if (split->cursor.bookmark.offset == 0) return Claim(*split, Verdict::kKnown, found);
      found.verdict = Verdict::kReplaced;
    }
    return {};
  }

 private:
  static Status Claim(KnownSplit& split, Verdict verdict, Recognition& found) {
    split.claimed = true;
    found = {verdict, split.id};
    return {};
  }

  Result<bool> Holds(const InputFile& file, const KnownSplit& split) const {
    HR_ASSIGN(const auto reader, open_(file));
    return reader->SkipTo(split.cursor.bookmark);
  }

  /// The original can be outside today's glob, and then its twin is a copy, not a rename.
  Result<bool> IsStillInPlace(const KnownSplit& split, Format format) const {
    const fs::path path = split.cursor.path;
    Result<bool> holds = Holds({path, format, 0}, split);
    if (holds.ok()) return holds;
    if (!IsRemote(path.native())) return false;
    // An outage must not pass for a rename.
    const std::optional<fs::path> archive = ArchiveHolding(path);
    HR_ASSIGN(const auto object, OpenObject(archive.value_or(path)));
    return object && !archive ? holds : false;
  }

  const OpenReader& open_;
  std::vector<KnownSplit> splits_;
  std::map<std::string, std::vector<KnownSplit*>> by_path_;
  std::map<std::string, std::vector<KnownSplit*>> by_head_;
};

}  // namespace

Result<std::vector<Recognition>> Recognise(const std::vector<InputFile>& files,
                                           const Checkpoint& checkpoint, const OpenReader& open) {
  std::vector<Recognition> found(files.size());
  if (checkpoint.empty()) return found;
  Recogniser recogniser(open);
  HR_TRY(recogniser.Load(checkpoint));
  for (const auto pass :
       {&Recogniser::MatchByName, &Recogniser::MatchByContent, &Recogniser::MatchRemaining}) {
    for (size_t i = 0; i < files.size(); ++i) {
      if (found[i].verdict == Verdict::kNew) HR_TRY((recogniser.*pass)(files[i], found[i]));
    }
  }
  return found;
}

}  // namespace headrace
