#include "core/json.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <set>

#include "core/limits.h"
#include "core/text.h"
#include "formats/json_number.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"
#include "support.h"

namespace headrace {
namespace {

using namespace std::string_view_literals;
using Outcome = JsonScanner::Outcome;

std::optional<std::string> Canonical(std::string_view literal) {
  NumberBuffer buffer;
  const std::optional<std::string_view> canonical = CanonicalNumber(literal, buffer);
  return canonical ? std::optional<std::string>(*canonical) : std::nullopt;
}

TEST(CanonicalNumber, PrintsAsV8Does) {
  // Each pair is a literal and V8's String(JSON.parse(literal)).
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"0", "0"},
      {"-0", "0"},
      {"-0.0e-5", "0"},
      {"0e99999999999", "0"},
      {"1.0", "1"},
      {"-1.50", "-1.5"},
      {"100", "100"},
      {"1E2", "100"},
      {"12.5e-1", "1.25"},
      {"0.1e+001", "1"},
      {"1e20", "100000000000000000000"},
      {"1.5e20", "150000000000000000000"},
      {"1e21", "1e+21"},
      {"123e19", "1.23e+21"},
      {"1e23", "1e+23"},
      {"0.000001", "0.000001"},
      {"0.0000001", "1e-7"},
      {"-15e-8", "-1.5e-7"},
      {"0.30000000000000004", "0.30000000000000004"},
      {"-0.0000012345678901234567", "-0.0000012345678901234567"},
      {"1.000000000000000000000", "1"},
      {"9007199254740991", "9007199254740991"},
      {"-9007199254740991", "-9007199254740991"},
      {"5e-324", "5e-324"},
      {"2.2250738585072014E-308", "2.2250738585072014e-308"},
      {"1.7976931348623157e308", "1.7976931348623157e+308"},
  };
  for (const auto& [literal, printed] : cases) EXPECT_EQ(Canonical(literal), printed) << literal;
}

TEST(CanonicalNumber, RefusesWhatADoubleWouldChange) {
  for (const std::string_view literal :
       {"9007199254740992", "-9007199254740993", "100000000000000000000", "0.10000000000000001",
        "1.00000000000000000001", "1.7976931348623159e308", "1e999", "-1e999", "1e-999", "4.9e-324",
        "1e99999999999"}) {
    EXPECT_EQ(Canonical(literal), std::nullopt) << literal;
  }
}

void CheckRoundTrip(double value) {
  NumberBuffer buffer;
  const std::string literal(
      buffer.begin(),
      std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::scientific).ptr);
  const std::optional<std::string> canonical = Canonical(literal);
  ASSERT_TRUE(canonical) << literal;
  EXPECT_EQ(std::strtod(canonical->c_str(), nullptr), value) << literal;
  const bool needs_exponent = value != 0 && (std::abs(value) >= 1e21 || std::abs(value) < 1e-6);
  EXPECT_EQ(canonical->find('e') != std::string::npos, needs_exponent) << literal;

  const std::string zeros =
      (literal.find('.') == std::string::npos ? "." : "") + std::string(20, '0');
  EXPECT_EQ(Canonical(std::string(literal).insert(literal.find('e'), zeros)), canonical) << literal;
  if (value == 0) return;
  EXPECT_EQ(Canonical(std::string(literal).insert(literal.find('e'), zeros + "1")), std::nullopt)
      << literal;
}

TEST(CanonicalNumber, KeepsTheValueOfEveryDouble) {
  ForEachSeed(20'000, [](Random& random) {
    if (const auto any = std::bit_cast<double>(random.Bits()); std::isfinite(any))
      CheckRoundTrip(any);
    // Few of those are near where the notation changes.
    CheckRoundTrip(static_cast<double>(random.Below(2000)) *
                   std::pow(10.0, static_cast<double>(random.Below(36)) - 12));
  });
}

/// With not one byte to spare, so that AddressSanitizer sees any read past the padding.
class PaddedText {
 public:
  PaddedText(std::string_view text, char filler)
      : bytes_(text.size() + JsonScanner::kPadding, filler) {
    *std::ranges::copy(text, bytes_.begin()).out = '\n';
  }

  std::string_view text() const { return {bytes_.data(), bytes_.size() - JsonScanner::kPadding}; }

 private:
  std::vector<char> bytes_;
};

constexpr std::string_view kKeys[] = {"a",
                                      "b",
                                      "a",
                                      "b",
                                      R"(\u0061)",
                                      "é",
                                      R"(\u00E9)",
                                      "a/b",
                                      R"(a\/b)",
                                      R"(\n)",
                                      R"(\u000a)",
                                      "",
                                      "0",
                                      "1",
                                      "10",
                                      "01",
                                      R"(\u0031)",
                                      "4294967294",
                                      "4294967295",
                                      "sixteen bytes ..",
                                      "sixteen bytes ..1",
                                      "sixteen bytes ..2"};
constexpr std::string_view kScalars[] = {
    "null",
    "true",
    "false",
    "0",
    "-0",
    "7",
    "-12",
    "1.0",
    "0.5",
    "1E+2",
    "1e21",
    "1e-7",
    "0.0000001",
    "123456789012345",
    "9007199254740993",
    "0.1234567890123456789",
    "1e999",
    R"("")",
    R"("plain")",
    R"("\"\\\/\b\f\n\r\t")",
    R"("\u0000\u001F\u0022\u007f\u00e9\u20AC")",
    R"("\ud83d\uDE00")",
    R"("\ud800")",
    R"("é€😀")",
    R"("long enough to take the scanner more than one stride of thirty-two bytes")"};
constexpr std::string_view kFragments[] = {
    "{", "}",  "[",  "]",  ",",  ":",    "\"",   "\\",   "\\u",  "\\ud83d", "\\ude00",
    " ", "\n", "\r", "\t", "\f", "\0"sv, "\x1F", "\x7F", "!",    "-",       "+",
    ".", "e",  "0",  "1",  "9",  "a",    "/",    "é",    "null", "\"a\":1,"};

std::string RandomJson(Random& random, int depth) {
  const auto spaced = [&](const std::string& text) {
    return random.OneIn(8) ? " " + text + "\r\n\t" : text;
  };
  if (depth > 0 && random.Below(4) < static_cast<size_t>(depth))
    return spaced(std::string(random.Pick(kScalars)));
  const bool is_object = !random.OneIn(4);
  // Wide objects take the scanner's other way of finding repeated keys.
  const bool is_wide = random.OneIn(30);
  std::vector<std::string> parts(is_wide ? 20 + random.Below(12) : random.Below(5));
  for (std::string& part : parts) {
    const std::string key =
        is_wide ? fmt::format("k{}", random.Below(500)) : std::string(random.Pick(kKeys));
    if (is_object) part = spaced('"' + key + '"') + ":";
    part += is_wide ? "1" : RandomJson(random, depth + 1);
  }
  return spaced((is_object ? "{" : "[") + Join(parts, ",") + (is_object ? "}" : "]"));
}

std::string Mutated(Random& random, const std::string& text) {
  for (;;) {
    std::string mutant = text;
    const size_t at = random.Below(text.size() + 1);
    switch (random.Below(5)) {
      case 0:
        mutant.insert(at, random.Pick(kFragments));
        break;
      case 1:
        mutant.replace(at, 1, random.Pick(kFragments));
        break;
      case 2:
        mutant.erase(at, 1 + random.Below(4));
        break;
      case 3:
        mutant.insert(at, text.substr(random.Below(text.size() + 1), random.Below(20)));
        break;
      default:
        mutant.resize(at);
    }
    if (IsUtf8(mutant)) return mutant;
  }
}

/// nlohmann refuses huge exponents and lone surrogates, and stops at a zero byte. ECMAScript does
/// none of that, so they are first replaced by characters that are just as valid where they stand.
bool IsValidInJavaScript(std::string text) {
  bool in_exponent = false;
  for (size_t i = 0; i < text.size(); ++i) {
    char& c = text[i];
    if (c == '\0') c = '\1';
    if ((c == 'd' || c == 'D') && i > 0 && text[i - 1] == 'u') c = '0';
    if (in_exponent && IsDigit(c)) c = '0';
    in_exponent = c == 'e' || c == 'E' || (in_exponent && (c == '+' || IsDigit(c)));
  }
  return Json::accept(text);
}

/// Writes what nlohmann reads as the scanner should, and notes what the scanner must flag.
struct Reference final : Json::json_sax_t {
  bool null() override { return Write("null"); }
  bool boolean(bool value) override { return Write(value ? "true" : "false"); }
  bool number_integer(int64_t value) override { return WriteNumber(std::to_string(value)); }
  bool number_unsigned(uint64_t value) override { return WriteNumber(std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& literal) override {
    return WriteNumber(literal);
  }
  bool string(std::string& value) override { return Write(Dump(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_array(size_t /*size*/) override { return Write("["); }
  bool end_array() override { return Close(']'); }
  bool parse_error(size_t /*offset*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

  bool start_object(size_t /*size*/) override {
    open_objects.emplace_back();
    return Write("{");
  }

  bool key(std::string& name) override {
    open_objects.back().push_back(name);
    return Write(Dump(name) + ":");
  }

  bool end_object() override {
    const std::vector<std::string>& keys = open_objects.back();
    const bool has_repeats = std::set(keys.begin(), keys.end()).size() < keys.size();
    is_irregular =
        is_irregular || has_repeats || !std::ranges::is_sorted(keys, {}, RankInJavaScript);
    open_objects.pop_back();
    return Close('}');
  }

  /// Array indices come first, ascending.
  static uint64_t RankInJavaScript(const std::string& name) {
    const uint64_t number = std::strtoull(name.c_str(), nullptr, 10);
    return std::to_string(number) == name ? std::min<uint64_t>(number, UINT32_MAX) : UINT32_MAX;
  }

  bool WriteNumber(const std::string& literal) {
    has_long_number = has_long_number || !Canonical(literal);
    return Write(Canonical(literal).value_or(literal));
  }

  bool Write(std::string_view token) {
    if (!text.empty() && "{[:"sv.find(text.back()) == std::string_view::npos) text += ',';
    text += token;
    return true;
  }

  bool Close(char bracket) {
    text += bracket;
    return true;
  }

  std::string text;
  bool is_irregular = false;
  bool has_long_number = false;
  std::vector<std::vector<std::string>> open_objects;
};

/// One scanner takes every input, since nothing may carry over from one scan to the next.
class ScannerFuzz : public testing::Test {
 protected:
  ScannerFuzz() {
    for (const char* key : {"b", "é", "a/b", "\n", "", "1", "sixteen bytes ..1"}) Want(0, key);
    const uint32_t parent = Want(0, "a");
    Want(parent, "a");
    Want(Want(parent, "b"), "a");
  }

  void Check(const std::string& json, char filler) {
    SCOPED_TRACE(testing::PrintToString(json));
    const PaddedText input(json, filler);
    const Outcome outcome = scanner_.Scan(input.text());
    ASSERT_EQ(outcome, IsValidInJavaScript(json) ? Outcome::kValid : Outcome::kInvalid);
    if (outcome != Outcome::kValid) {
      ++invalid_;
      EXPECT_TRUE(scanner_.Explain().message.starts_with("not valid JSON"));
      return;
    }
    EXPECT_EQ(*(scanner_.text().data() + scanner_.text().size()), '\n');
    ASSERT_EQ(second_scanner_.Scan(scanner_.text()), Outcome::kValid);
    EXPECT_EQ(second_scanner_.text().data(), scanner_.text().data())
        << "canonical text was rewritten";
    // It has no value to offer for a huge exponent or a lone surrogate.
    if (Json::accept(json)) CompareWithReference(json);
  }

  size_t invalid_ = 0;
  size_t members_found_ = 0;

 private:
  struct Wanted {
    uint32_t parent;
    std::string key;
  };

  uint32_t Want(uint32_t parent, const std::string& key) {
    wanted_.push_back({parent, key});
    const std::string quoted = Dump(key);
    return scanner_.Want(parent, quoted.substr(1, quoted.size() - 2));
  }

  void CompareWithReference(const std::string& json) {
    Reference reference;
    ASSERT_TRUE(Json::sax_parse(json, &reference));
    const Json value = Json::parse(json);
    EXPECT_EQ(scanner_.text(), reference.text);
    EXPECT_EQ(Json::parse(scanner_.text()), value);
    // A false alarm only costs the record its fast path.
    EXPECT_TRUE(scanner_.has_long_number() || !reference.has_long_number);
    EXPECT_TRUE(scanner_.is_irregular() || !reference.is_irregular);
    if (!scanner_.is_irregular()) CheckMembers(value);
  }

  void CheckMembers(const Json& root) {
    const std::string_view text = scanner_.text();
    std::vector<const Json*> values{&root};
    for (const auto& [parent, key] : wanted_) {
      const JsonScanner::Member& member = scanner_.members()[values.size()];
      const bool is_present = values[parent] != nullptr && values[parent]->contains(key);
      values.push_back(is_present ? &values[parent]->at(key) : nullptr);
      ASSERT_EQ(member.found(), is_present) << key;
      if (!is_present) continue;
      ++members_found_;
      const JsonScanner::Member& holder = scanner_.members()[parent];
      EXPECT_TRUE(holder.value < member.key && member.end < holder.end) << key;
      EXPECT_EQ(text.substr(member.key, member.value - member.key), Dump(key) + ":");
      EXPECT_EQ(Json::parse(text.substr(member.value, member.end - member.value)), *values.back());
    }
  }

  JsonScanner scanner_;
  JsonScanner second_scanner_;
  std::vector<Wanted> wanted_;
};

TEST_F(ScannerFuzz, AgreesWithAnotherParser) {
  ForEachSeed(5000, [&](Random& random) {
    const std::string json = RandomJson(random, 0);
    const char filler = random.Pick("\"\\0 }]e"sv);
    Check(json, filler);
    for (int mutant = 0; mutant < 4; ++mutant) Check(Mutated(random, json), filler);
    Check(Mutated(random, Mutated(random, json)), filler);
  });
  EXPECT_GT(invalid_, 5000U);
  EXPECT_GT(members_found_, 1000U);
}

TEST(JsonScanner, StopsAtTheLimitOfNesting) {
  const auto nested = [](int depth) {
    std::string text = "1";
    for (int level = 0; level < depth; ++level)
      text = level % 2 == 0 ? "[" + text + "]" : R"({"a":)" + text + "}";
    return text;
  };
  JsonScanner scanner;
  EXPECT_EQ(scanner.ScanCopy(nested(kMaxNesting)), Outcome::kValid);
  EXPECT_EQ(scanner.ScanCopy(nested(kMaxNesting + 1)), Outcome::kTooDeep);
  EXPECT_EQ(scanner.ScanCopy(std::string(1'000'000, '[')), Outcome::kTooDeep);
}

TEST(JsonScanner, FlagsLoneSurrogates) {
  JsonScanner scanner;
  for (const std::string_view json :
       {R"("\ud800")", R"("\uDC00")", R"("\ude00\ud83d")", R"({"\ud83d\n":1})"}) {
    ASSERT_EQ(scanner.ScanCopy(json), Outcome::kValid) << json;
    EXPECT_TRUE(scanner.is_irregular()) << json;
  }
}

TEST(JsonScanner, TellsWhichMembersHaveLongNumbers) {
  JsonScanner scanner;
  const uint32_t huge = scanner.Want(JsonScanner::kRoot, "huge");
  const uint32_t plain = scanner.Want(JsonScanner::kRoot, "plain");
  ASSERT_EQ(scanner.ScanCopy(R"({"huge": [1E999], "plain": 1.0, "other": 9007199254740993})"),
            Outcome::kValid);
  EXPECT_EQ(scanner.text(), R"({"huge":[1E999],"plain":1,"other":9007199254740993})");
  EXPECT_TRUE(scanner.members()[huge].has_unusual_number);
  EXPECT_FALSE(scanner.members()[plain].has_unusual_number);
}

}  // namespace
}  // namespace headrace
