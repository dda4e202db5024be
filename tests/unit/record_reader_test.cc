#include "formats/record_reader.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "core/limits.h"
#include "core/text.h"
#include "support.h"

namespace headrace {
namespace {

using namespace std::literals;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct Record {
  uint64_t number;
  uint64_t line;
  std::string bytes;
  /// Empty for a message.
  std::string error{};

  bool operator==(const Record&) const = default;
};

void PrintTo(const Record& record, std::ostream* out) {
  *out << fmt::format("\n#{} at line {}: {} {}", record.number, record.line,
                      testing::PrintToString(record.bytes), record.error);
}

struct Reading {
  std::vector<Record> records;
  /// One after each batch.
  std::vector<Bookmark> bookmarks;
};

void Collect(const Batch& batch, std::vector<Record>& records) {
  for (size_t row = 0; row < batch.records.messages.size(); ++row) {
    const std::string_view text = batch.records.messages[row];
    EXPECT_EQ(*(text.data() + text.size()), '\n');
    records.push_back({batch.origins[row].record, batch.origins[row].line, std::string(text)});
  }
  for (const Unreadable& bad : batch.unreadable)
    records.push_back({bad.origin.record, bad.origin.line, bad.bytes, bad.error.message});
}

Reading ReadRest(RecordReader& reader, size_t max_records) {
  Reading reading;
  while (!reader.finished()) {
    Batch batch;
    if (const Status read = reader.Read(max_records, batch); !read.ok()) {
      ADD_FAILURE() << read.error().ToString();
      break;
    }
    EXPECT_LE(batch.records.messages.size(), max_records);
    Collect(batch, reading.records);
    reading.bookmarks.push_back(reader.bookmark());
  }
  std::ranges::stable_sort(reading.records, {}, &Record::number);
  return reading;
}

RecordReader ReaderOf(std::string_view text, Format format) {
  Result<File> file = File::InMemory("input");
  EXPECT_TRUE(Succeeded(file.status()));
  EXPECT_TRUE(Succeeded(file->Write(text)));
  EXPECT_EQ(lseek(file->fd(), 0, SEEK_SET), 0);
  return {InputStream(std::move(*file), ""), format, /*resumable=*/true};
}

Reading ReadFromFile(std::string_view text, Format format, size_t max_records = kBatchRecords) {
  RecordReader reader = ReaderOf(text, format);
  return ReadRest(reader, max_records);
}

/// Lets the reader take each piece before it writes the next, or the pipe would join them.
void Trickle(const std::stop_token& stop, File pipe, std::string_view text, Random random) {
  // Longer than a reader waits before it hands over what it has.
  constexpr auto kIdleTime = 25ms;
  size_t idle_at = random.OneIn(8) ? random.Below(text.size() + 1) : text.size();
  for (size_t written = 0; written < text.size();) {
    const std::string_view piece =
        text.substr(written, 1 + random.Below(text.size() - written > 400 ? 300 : 12));
    EXPECT_TRUE(Succeeded(pipe.Write(piece)));
    written += piece.size();
    for (int unread = 0;
         ioctl(pipe.fd(), FIONREAD, &unread) == 0 && unread > 0 && !stop.stop_requested();) {
      std::this_thread::sleep_for(10us);
    }
    if (written <= idle_at) continue;
    std::this_thread::sleep_for(kIdleTime);
    idle_at = text.size();
  }
}

Reading ReadFromPipe(std::string_view text, Format format, Random& random) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe(ends.data()), 0);
  RecordReader reader(InputStream(File(ends[0], "pipe"), ""), format, /*resumable=*/true);
  const std::jthread writer(Trickle, File(ends[1], "pipe"), text, Random(random.Bits()));
  return ReadRest(reader, random.OneIn(2) ? kBatchRecords : 1 + random.Below(4));
}

/// A text, and the records that it was made from.
struct Sample {
  void AddRecord(std::string_view record) {
    const auto line = static_cast<uint64_t>(1 + std::ranges::count(text, '\n'));
    records.push_back({records.size() + 1, line, std::string(record)});
    text += record;
  }

  std::string text;
  std::vector<Record> records;
};

Sample WellFormed(Random& random, Format format) {
  constexpr std::string_view kOneLine[] = {
      R"({"a":1})", R"({"a":"}]\"{[\\"})", R"({"é":["😀",{}]})", "{}", "12", R"("a, b")", "null"};
  const std::string newline = random.OneIn(2) ? "\n" : "\r\n";
  const bool is_array = format == Format::kJson && random.OneIn(2);
  Sample sample;
  if (random.OneIn(4)) sample.text = kByteOrderMark;
  if (is_array) sample.text += '[';
  for (size_t left = random.Below(16); left > 0; --left) {
    if (random.OneIn(4)) sample.text += newline;
    if (format != Format::kText && random.OneIn(4)) sample.text += " \t";
    if (format == Format::kJson && random.OneIn(3)) {
      sample.AddRecord(fmt::format("{{{0}  \"a\": [{0}{{}}{0}  ]{0}}}", newline));
    } else if (sample.records.empty() && !random.OneIn(4)) {
      // The reader takes in the head of a text at once, so only what follows can arrive in pieces.
      sample.AddRecord('"' + std::string(RecordReader::kHeadBytes, 'x') + '"');
    } else {
      sample.AddRecord(random.Pick(kOneLine));
    }
    if (left > 1 || (!is_array && random.OneIn(2))) sample.text += is_array ? "," : newline;
  }
  if (is_array) sample.text += ']';
  return sample;
}

std::string Junk(Random& random) {
  constexpr std::string_view kPieces[] = {
      "{", "}",  "[", "]", ",", ":", "\"",   "\\",   "\n",   "\n",           "\r",        "\r\n",
      " ", "\t", "x", "y", "1", "é", "\0"sv, "\x1A", "\xC3", kByteOrderMark, R"({"a":1})"};
  std::string text = random.OneIn(2) ? std::string(RecordReader::kHeadBytes, 'x') + "\n" : "";
  for (size_t left = random.Below(60); left > 0; --left) text += random.Pick(kPieces);
  return text;
}

std::string WellFormedOrJunk(Random& random, Format format) {
  return random.OneIn(2) ? WellFormed(random, format).text : Junk(random);
}

class RecordReaderProperty : public testing::TestWithParam<std::string_view> {
 protected:
  const Format format_ = FormatNamed(GetParam());
};

TEST_P(RecordReaderProperty, FindsEachRecordAndItsLine) {
  ForEachSeed(300, [&](Random& random) {
    const Sample sample = WellFormed(random, format_);
    EXPECT_EQ(ReadFromFile(sample.text, format_, 1 + random.Below(20)).records, sample.records);
  });
}

TEST_P(RecordReaderProperty, GivesTheSameHoweverTheBytesArrive) {
  ForEachSeed(60, [&](Random& random) {
    const std::string text = WellFormedOrJunk(random, format_);
    const Reading whole = ReadFromFile(text, format_);
    const Reading trickled = ReadFromPipe(text, format_, random);
    ASSERT_EQ(trickled.records, whole.records) << testing::PrintToString(text);
    EXPECT_EQ(trickled.bookmarks.back().hash, whole.bookmarks.back().hash);
  });
}

TEST_P(RecordReaderProperty, ResumesFromAnyBookmark) {
  ForEachSeed(200, [&](Random& random) {
    const std::string text = WellFormedOrJunk(random, format_);
    SCOPED_TRACE(testing::PrintToString(text));
    Reading rest = ReadFromFile(text, format_, 1);
    for (const Bookmark& bookmark : rest.bookmarks) {
      RecordReader reader = ReaderOf(text, format_);
      const Result<bool> is_intact = reader.SkipTo(bookmark);
      ASSERT_TRUE(is_intact.ok() && *is_intact) << "after record " << bookmark.records;
      std::erase_if(rest.records,
                    [&](const Record& record) { return record.number <= bookmark.records; });
      ASSERT_EQ(ReadRest(reader, kBatchRecords).records, rest.records);
    }
  });
}

TEST_P(RecordReaderProperty, RefusesABookmarkInTextThatHasChanged) {
  const Bookmark bookmark = ReadFromFile("11\n22\n33\n", format_, 2).bookmarks.front();
  for (const std::string_view changed : {"11\n23\n33\n", "11\n2", ""}) {
    const Result<bool> is_intact = ReaderOf(changed, format_).SkipTo(bookmark);
    EXPECT_TRUE(is_intact.ok() && !*is_intact) << changed;
  }
}

TEST_P(RecordReaderProperty, LosesNothingOfJunkButSeparators) {
  std::string separators = std::string(kByteOrderMark) + "\r\n";
  if (format_ != Format::kText) separators += " \t\x1A";
  if (format_ == Format::kJson) separators += "[,]";
  const auto without_separators = [&](std::string text) {
    std::erase_if(text, [&](char c) { return separators.find(c) != std::string::npos; });
    return text;
  };
  ForEachSeed(1000, [&](Random& random) {
    // The first line keeps JSON Lines from being taken for one pretty-printed document.
    const std::string text = (format_ == Format::kJsonLines ? "{}\n" : "") + Junk(random);
    std::string kept;
    for (const Record& record : ReadFromFile(text, format_, 1 + random.Below(8)).records)
      kept += record.bytes;
    EXPECT_EQ(without_separators(kept), without_separators(text)) << testing::PrintToString(text);
  });
}

TEST_P(RecordReaderProperty, CarriesRecordsAcrossBatches) {
  ForEachSeed(2, [&](Random& random) {
    Sample sample;
    while (sample.text.size() < 3 * kBatchBytes) {
      sample.AddRecord(
          '"' +
          std::string(random.Below(random.OneIn(8) ? 2 * kBatchBytes : kBatchBytes / 4), 'x') +
          '"');
      sample.text += '\n';
    }
    // Not EXPECT_EQ, which would print megabytes.
    EXPECT_TRUE(ReadFromFile(sample.text, format_).records == sample.records);
  });
}

INSTANTIATE_TEST_SUITE_P(EachFormat, RecordReaderProperty, testing::Values("jsonl", "json", "text"),
                         [](const auto& format) { return std::string(format.param); });

}  // namespace
}  // namespace headrace
