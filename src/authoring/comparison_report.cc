#include <algorithm>
#include <charconv>

#include "authoring/comparison.h"
#include "authoring/display.h"
#include "core/secrets.h"
#include "core/text.h"

namespace headrace::authoring {
namespace {

using Group = Comparison::Group;

/// Keys that are data, such as ids, would otherwise make a report of any length.
constexpr size_t kGroupsShown = 40;

bool Exceeds(uint64_t count, const Allowance& allowance, uint64_t records) {
  const double scale = allowance.is_percent ? static_cast<double>(records) / 100 : 1;
  return static_cast<double>(count) > allowance.amount * scale;
}

double Slowdown(const Comparison& comparison) {
  return comparison.old_time.count() > 0 ? comparison.new_time / comparison.old_time : 1;
}

bool IsRefused(const Comparison::SchemaChange& change) { return !change.refusal.empty(); }

struct Finding {
  std::string_view kind;
  /// The field, or the cause of a failure.
  std::string subject;
  std::string_view change;
  const Group* group;
};

/// The gravest first, and within a kind the most frequent.
std::vector<Finding> FindingsOf(const Comparison& comparison) {
  std::vector<Finding> findings;
  const auto sort_from = [&](ptrdiff_t first) {
    std::ranges::stable_sort(findings.begin() + first, findings.end(), std::greater(),
                             [](const Finding& finding) { return finding.group->records; });
  };
  if (comparison.newly_dropped.records > 0)
    findings.push_back({"newly_dropped", "", "newly dropped", &comparison.newly_dropped});
  const auto first_failure = std::ssize(findings);
  for (const auto& [cause, group] : comparison.newly_failing)
    findings.push_back({"newly_failing", cause, "newly failing", &group});
  sort_from(first_failure);
  if (comparison.newly_delivered.records > 0)
    findings.push_back({"newly_delivered", "", "newly delivered", &comparison.newly_delivered});
  const auto first_field = std::ssize(findings);
  for (const auto& [key, group] : comparison.fields)
    findings.push_back({"field", key.first, key.second, &group});
  sort_from(first_field);
  return findings;
}

std::string Describe(const Finding& finding) {
  std::string text =
      fmt::format("{}{}{}: {}\n", finding.subject, finding.subject.empty() ? "" : " ",
                  finding.change, Count(finding.group->records, "record"));
  for (const auto& [origin, before, after] : finding.group->examples) {
    const bool has_both = !before.empty() && !after.empty();
    text += fmt::format("  {}: {}{}{}\n", origin, before, has_both ? " -> " : "", after);
  }
  return text;
}

std::string Describe(const Comparison::SchemaChange& change) {
  const auto& [name, before, after] = change.column;
  std::string what = "the new rows";
  if (!name.empty()) {
    what = before.empty()  ? fmt::format("{} is a new {} column", name, after)
           : after.empty() ? fmt::format("the column {} is gone", name)
                           : fmt::format("{} goes from {} to {}", name, before, after);
  }
  if (!IsRefused(change)) return fmt::format("schema: {}\n", what);
  return fmt::format("schema: {}, which {} cannot take: {}\n", what, change.sink, change.refusal);
}

}  // namespace

std::optional<Allowance> Allowance::Parse(std::string_view text) {
  Allowance allowance{.is_percent = text.ends_with('%')};
  if (allowance.is_percent) text.remove_suffix(1);
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), allowance.amount);
  if (failure != std::errc() || end != text.end() || !IsDigit(text.front())) return std::nullopt;
  return allowance;
}

std::vector<std::string> Breaches(const Comparison& comparison, const Thresholds& thresholds) {
  std::vector<std::string> breaches;
  const auto judge = [&](uint64_t count, const Allowance& allowance, std::string_view what,
                         std::string_view name) {
    if (!Exceeds(count, allowance, comparison.records)) return;
    breaches.push_back(fmt::format("{} {}, and --max-{} is {}{}", Count(count, "record"), what,
                                   name, allowance.amount, allowance.is_percent ? "%" : ""));
  };
  judge(comparison.newly_dropped.records, thresholds.dropped, "newly dropped", "dropped");
  judge(comparison.CountNewlyFailing(), thresholds.failing, "newly failing", "failing");
  if (thresholds.changed) {
    judge(comparison.changed + comparison.newly_delivered.records, *thresholds.changed,
          "changed or newly delivered", "changed");
  }
  if (!thresholds.allows_refused_schema && std::ranges::any_of(comparison.schema, IsRefused))
    breaches.emplace_back(
        "a sink cannot take the new schema; --allow-schema-change overrides this");
  if (thresholds.slowdown > 0 && Slowdown(comparison) > thresholds.slowdown) {
    breaches.push_back(fmt::format("the steps take {:.2f} times as long, and --max-slowdown is {}",
                                   Slowdown(comparison), thresholds.slowdown));
  }
  return breaches;
}

std::string DescribeComparison(const Comparison& comparison) {
  std::string text;
  const std::vector<Finding> findings = FindingsOf(comparison);
  for (size_t i = 0; i < std::min(findings.size(), kGroupsShown); ++i)
    text += Describe(findings[i]);
  if (findings.size() > kGroupsShown)
    text += fmt::format("and {} more; --json lists all\n", findings.size() - kGroupsShown);
  for (const Comparison::SchemaChange& change : comparison.schema) text += Describe(change);

  const uint64_t dropped = comparison.newly_dropped.records;
  text += fmt::format(
      "{}{}: {} changed, {} newly dropped, {} newly failing, {} newly delivered, {} failing in "
      "both\n",
      comparison.reached_limit ? "the first " : "", Count(comparison.records, "record"),
      WithCommas(comparison.changed), WithCommas(dropped),
      WithCommas(comparison.CountNewlyFailing()), WithCommas(comparison.newly_delivered.records),
      WithCommas(comparison.still_failing));
  text +=
      fmt::format("time in the steps: {:.3f} s -> {:.3f} s ({:.2f}x)\n",
                  comparison.old_time.count(), comparison.new_time.count(), Slowdown(comparison));
  if (2 * dropped > comparison.records)
    text += "WARNING: the new version drops most records. Is a `return` missing?\n";
  return ForPeople(text);
}

std::vector<Json> ComparisonJson(const Comparison& comparison,
                                 const std::vector<std::string>& breaches) {
  std::vector<Json> objects;
  for (const auto& [kind, subject, change, group] : FindingsOf(comparison)) {
    Json object{{"kind", kind}, {"records", group->records}, {"examples", Json::array()}};
    if (kind == "field") object.update({{"field", MaskSecrets(subject)}, {"change", change}});
    if (kind == "newly_failing") object["cause"] = MaskSecrets(subject);
    for (const auto& [origin, before, after] : group->examples) {
      object["examples"].push_back(
          {{"origin", MaskSecrets(origin)}, {"before", before}, {"after", after}});
    }
    objects.push_back(std::move(object));
  }
  for (const auto& [sink, column, refusal] : comparison.schema) {
    objects.push_back({{"kind", "schema"},
                       {"sink", MaskSecrets(sink)},
                       {"column", MaskSecrets(column.name)},
                       {"before", column.before},
                       {"after", column.after},
                       {"refusal", MaskSecrets(refusal)}});
  }
  objects.push_back({{"kind", "summary"},
                     {"records", comparison.records},
                     {"reached_limit", comparison.reached_limit},
                     {"changed", comparison.changed},
                     {"newly_dropped", comparison.newly_dropped.records},
                     {"newly_failing", comparison.CountNewlyFailing()},
                     {"newly_delivered", comparison.newly_delivered.records},
                     {"still_failing", comparison.still_failing},
                     {"old_seconds", comparison.old_time.count()},
                     {"new_seconds", comparison.new_time.count()},
                     {"breaches", breaches}});
  return objects;
}

}  // namespace headrace::authoring
