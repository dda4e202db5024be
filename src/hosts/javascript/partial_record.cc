#include "hosts/javascript/partial_record.h"

#include <algorithm>

namespace headrace::javascript {
namespace {

// An edit is a newline, its operation, its slot as two base-64 digits from '0', and any JSON.
constexpr char kReplace = '=';
constexpr char kDelete = '-';
constexpr char kAppend = '+';

}  // namespace

PartialRecord::PartialRecord(Json& root) : slots_(1) {
  AddSlots(root, JsonScanner::kRoot);
  kinds_.resize(slots_.size());
}

void PartialRecord::AddSlots(Json& field, uint32_t slot) {
  field["slot"] = slot;
  for (Json& child : field["children"]) {
    const std::string quoted = Dump(child["name"]);
    slots_.push_back(
        {slot, quoted + ":", child["whole"], !child["children"].empty(), child["read"]});
    AddSlots(child, scanner_.Want(slot, std::string_view(quoted).substr(1, quoted.size() - 2)));
  }
}

bool PartialRecord::Scan(std::string_view record) {
  if (scanner_.Scan(record) != JsonScanner::Outcome::kValid || scanner_.is_irregular())
    return false;
  const std::string_view text = scanner_.text();
  if (text.front() != '{') return false;
  const auto members = scanner_.members();
  for (size_t slot = 1; slot < slots_.size(); ++slot) {
    const JsonScanner::Member& member = members[slot];
    const Slot& wanted = slots_[slot];
    Kind kind = kAbsent;
    if (member.found()) {
      const char first = text[member.value];
      if (first == '{') {
        kind = wanted.whole ? kJson : kPartial;
      } else if (first == '[') {
        kind = wanted.whole || wanted.has_children ? kJson : kPartial;
      } else if (!wanted.whole && !wanted.has_children && !wanted.is_read) {
        kind = kPartial;
      } else {
        kind = first == '"' && ValueOf(slot).find('\\') != std::string_view::npos ? kJson : kValue;
      }
      // Plain V8 is where such numbers are followed through the code.
      if (member.has_unusual_number && kind != kPartial) return false;
    }
    kinds_[slot] = kind;
  }
  return true;
}

std::string_view PartialRecord::ValueOf(size_t slot) const {
  const JsonScanner::Member& member = scanner_.members()[slot];
  return {scanner_.text().data() + member.value, member.end - member.value};
}

size_t PartialRecord::Plan(std::string_view edits) {
  const auto members = scanner_.members();
  size_t bytes = scanner_.text().size();
  edits_.clear();
  while (!edits.empty()) {
    edits.remove_prefix(1);
    const std::string_view line = edits.substr(0, edits.find('\n'));
    edits.remove_prefix(line.size());
    const auto slot = static_cast<uint32_t>(((line[1] - '0') << 6) + (line[2] - '0'));
    Edit edit{line[0], slot, members[slot].key, members[slot].end, line.substr(3)};
    if (edit.operation == kReplace) edit.begin = members[slot].value;
    if (edit.operation == kAppend) edit.begin = edit.end = members[slots_[slot].parent].end - 1;
    bytes += slots_[slot].label.size() + edit.json.size() + 1;
    // Members that are appended to one object keep their order.
    edits_.insert(std::ranges::upper_bound(edits_, edit.begin, {}, &Edit::begin), edit);
  }
  return bytes;
}

size_t PartialRecord::Write(char* out) const {
  const std::string_view text = scanner_.text();
  const char* start = out;
  const auto write = [&](std::string_view bytes) { out = std::ranges::copy(bytes, out).out; };
  size_t copied = 0;
  for (const Edit& edit : edits_) {
    write({text.data() + copied, edit.begin - copied});
    copied = edit.end;
    if (edit.operation == kDelete && text[copied] == ',') {
      ++copied;
    } else if (edit.operation == kDelete && out[-1] == ',') {
      --out;
    } else if (edit.operation == kAppend) {
      if (out[-1] != '{') *out++ = ',';
      write(slots_[edit.slot].label);
    }
    write(edit.json);
  }
  write(text.substr(copied));
  return out - start;
}

}  // namespace headrace::javascript
