#include "authoring/record_diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "authoring/json_text.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Kind = FieldChange::Kind;

std::string JoinKey(const std::string& parent, std::string_view key) {
  const bool is_plain = !key.empty() && key.find_first_of(".[]()\\ ,") == std::string_view::npos;
  const std::string name = is_plain ? std::string(key) : fmt::format("\"{}\"", key);
  return parent.empty() ? name : parent + "." + name;
}

bool IsIgnored(const std::string& field, std::span<const std::string> ignored) {
  return std::ranges::find(ignored, field) != ignored.end();
}

/// By key. Of a repeated key the last counts, as it does for nearly every reader.
std::vector<JsonPart> SortedMembers(std::string_view object) {
  std::vector<JsonPart> members = PartsOf(object);
  std::ranges::sort(members, [](const JsonPart& left, const JsonPart& right) {
    const auto order = left.key <=> right.key;
    return order == 0 ? left.value.data() > right.value.data() : order < 0;
  });
  members.erase(std::ranges::unique(members, {}, &JsonPart::key).begin(), members.end());
  return members;
}

class Differ {
 public:
  explicit Differ(std::span<const std::string> ignored) : ignored_(ignored) {}

  /// Empty text is a value that is not there.
  void Values(std::string_view before, std::string_view after, const std::string& path,
              const std::string& field) {
    if (IsIgnored(field, ignored_)) return;
    Kind kind = before.empty() ? Kind::kAdded : Kind::kRemoved;
    if (!before.empty() && !after.empty()) {
      const std::string_view type = JsonTypeOf(before);
      if (type != JsonTypeOf(after)) {
        kind = before == "null" || after == "null" ? Kind::kChanged : Kind::kRetyped;
      } else if (type == "object") {
        Objects(before, after, path, field);
        return;
      } else if (type == "list") {
        Lists(before, after, path, field);
        return;
      } else if (type == "number" && NormalNumber(before) == NormalNumber(after)) {
        return;
      } else {
        kind = Kind::kChanged;
      }
    }
    const std::string whole(path.empty() ? kWholeRecord : "");
    changes.push_back({kind, whole + path, whole + field, std::string(before), std::string(after)});
  }

  std::vector<FieldChange> changes;

 private:
  void Objects(std::string_view before, std::string_view after, const std::string& path,
               const std::string& field) {
    const std::vector<JsonPart> olds = SortedMembers(before);
    const std::vector<JsonPart> news = SortedMembers(after);
    auto old = olds.begin();
    auto fresh = news.begin();
    while (old != olds.end() || fresh != news.end()) {
      const bool takes_old = fresh == news.end() || (old != olds.end() && old->key <= fresh->key);
      const bool takes_new = !takes_old || (fresh != news.end() && old->key == fresh->key);
      const std::string_view key = takes_old ? old->key : fresh->key;
      const std::string_view was = takes_old ? (old++)->value : "";
      const std::string_view is = takes_new ? (fresh++)->value : "";
      if (was != is) Values(was, is, JoinKey(path, key), JoinKey(field, key));
    }
  }

  void Lists(std::string_view before, std::string_view after, const std::string& path,
             const std::string& field) {
    const std::vector<JsonPart> olds = PartsOf(before);
    const std::vector<JsonPart> news = PartsOf(after);
    for (size_t i = 0; i < std::max(olds.size(), news.size()); ++i) {
      const std::string_view was = i < olds.size() ? olds[i].value : "";
      const std::string_view is = i < news.size() ? news[i].value : "";
      if (was != is) Values(was, is, fmt::format("{}[{}]", path, i), field + "[]");
    }
  }

  std::span<const std::string> ignored_;
};

/// Records that do not differ have the same text here.
void AppendIdentity(std::string_view json, const std::string& field,
                    std::span<const std::string> ignored, std::string& identity) {
  const bool is_object = json.front() == '{';
  if (!is_object && json.front() != '[') {
    identity += JsonTypeOf(json) == "number" ? NormalNumber(json) : std::string(json);
    return;
  }
  identity += json.front();
  for (const JsonPart& part : is_object ? SortedMembers(json) : PartsOf(json)) {
    const std::string inner = is_object ? JoinKey(field, part.key) : field + "[]";
    if (IsIgnored(inner, ignored)) continue;
    identity.append(part.key).append(":");
    AppendIdentity(part.value, inner, ignored, identity);
    identity += ',';
  }
  identity += json.back();
}

}  // namespace

std::string_view NameOf(Kind kind) {
  constexpr std::array kNames{"added", "removed", "changed", "changed type"};
  return kNames[static_cast<size_t>(kind)];
}

std::vector<FieldChange> DiffRecords(std::string_view before, std::string_view after,
                                     std::span<const std::string> ignored) {
  if (before == after) return {};
  const std::optional<std::string> old_json = CanonicalJson(before);
  const std::optional<std::string> new_json = CanonicalJson(after);
  if (!old_json || !new_json) {
    const std::string whole(kWholeRecord);
    return {{Kind::kChanged, whole, whole, std::string(before), std::string(after)}};
  }
  Differ differ(ignored);
  if (*old_json != *new_json) differ.Values(*old_json, *new_json, "", "");
  return std::move(differ.changes);
}

std::string IdentityOf(std::string_view record, std::span<const std::string> ignored) {
  const std::optional<std::string> json = CanonicalJson(record);
  if (!json) return std::string(record);
  std::string identity;
  AppendIdentity(*json, "", ignored, identity);
  return identity;
}

std::map<std::string, std::string> IdentitiesOfFields(std::string_view record,
                                                      std::span<const std::string> ignored) {
  std::map<std::string, std::string> identities;
  const std::optional<std::string> json = CanonicalJson(record);
  if (!json || json->front() != '{') return identities;
  for (const JsonPart& part : SortedMembers(*json)) {
    if (const std::string field = JoinKey("", part.key); !IsIgnored(field, ignored))
      AppendIdentity(part.value, field, ignored, identities[field]);
  }
  return identities;
}

}  // namespace headrace::authoring
