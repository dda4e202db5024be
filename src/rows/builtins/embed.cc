#include <arrow/array.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>

#include <charconv>
#include <mutex>
#include <unordered_map>

#include "core/json.h"
#include "core/text.h"
#include "formats/json_scanner.h"
#include "formats/utf8.h"
#include "net/http_client.h"
#include "net/url.h"
#include "rows/builtins/array_step.h"
#include "rows/builtins/json_view.h"
#include "rows/builtins/nested.h"

namespace headrace {
namespace {

/// These decide the result, and so the step's version.
constexpr auto kResultOptions = std::to_array<Option>({
    {.name = "model",
     .type = OptionType::kText,
     .help = "The model, as the endpoint names it.",
     .required = true},
    {.name = "column",
     .type = OptionType::kText,
     .help = "The text to embed, which may be a dotted path.",
     .required = true},
    {.name = "into",
     .type = OptionType::kText,
     .help = "The new column.",
     .default_value = "embedding"},
    {.name = "dimensions",
     .type = OptionType::kPositive,
     .help = "Asks a model that can shorten its vectors for this length."},
});

constexpr auto kEndpointOptions = std::to_array<Option>({
    {.name = "url",
     .type = OptionType::kText,
     .help = "The endpoint in full, such as `http://localhost:8000/v1/embeddings`.",
     .required = true},
    {.name = "api_key", .type = OptionType::kSecret, .help = "Sent as a bearer token."},
    {.name = "batch_size",
     .type = OptionType::kPositive,
     .help = "The most texts in one request.",
     .default_value = "64"},
});

constexpr auto kOptions = JoinOptions(JoinOptions(kResultOptions, kEndpointOptions), kHttpOptions);

using Vector = std::vector<float>;

/// The vectors of the first texts. It evicts nothing, since what comes twice is the start of the
/// input, after a rehearsal. Thread-safe.
class Cache {
 public:
  /// Empty if it is not known.
  Vector Find(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    const auto found = vectors_.find(std::string(text));
    return found == vectors_.end() ? Vector() : found->second;
  }

  void Add(std::string_view text, const Vector& vector) {
    const std::scoped_lock lock(mutex_);
    if (bytes_ >= kMaxBytes) return;
    bytes_ += text.size() + vector.size() * sizeof(float) + kEntryBytes;
    vectors_.emplace(text, vector);
  }

 private:
  static constexpr size_t kMaxBytes = size_t{64} << 20;
  static constexpr size_t kEntryBytes = 128;

  std::mutex mutex_;
  std::unordered_map<std::string, Vector> vectors_;
  size_t bytes_ = 0;
};

HttpRequest RequestOf(const Options& options) {
  HttpRequest request{.url = options.Text("url"), .headers = {"Content-Type: application/json"}};
  if (options.Has("api_key")) {
    request.headers.push_back("Authorization: Bearer " + options.Text("api_key"));
  }
  return request;
}

/// Whether the status can be the fault of a text, as opposed to the key, the URL or the server.
bool BlamesInput(int status) { return status == 400 || status == 413 || status == 422; }

/// Empty unless `json` is a list of numbers.
Vector ParseVector(JsonView json) {
  Vector vector;
  if (!json.is_array()) return vector;
  for (const JsonView::Member& item : json.Members()) {
    const std::string_view text = item.value.text();
    double number = 0;
    if (std::from_chars(text.begin(), text.end(), number).ec != std::errc()) return {};
    vector.push_back(static_cast<float>(number));
  }
  return vector;
}

class EmbedWorker final : public ArrayWorker {
 public:
  EmbedWorker(const Options& options, Cache& cache)
      : options_(options), cache_(cache), client_(options), request_(RequestOf(options)) {}

 private:
  /// What came of one distinct text.
  struct Embedding {
    std::string_view text;
    Vector vector{};
    std::string refusal{};
  };
  using Group = std::span<Embedding* const>;

  Status Bind(const arrow::DataType& row) override {
    HR_ASSIGN(field_, FindTextField(row, options_.Text("column"), options_.PlaceOf("column")));
    return CheckNewColumn(row, options_.Text("into"), options_.PlaceOf("into"));
  }

  Result<StructPtr> Apply(const StructPtr& rows, StepOutput& output, const Pulse& pulse) override {
    HR_ASSIGN(const ArrayPtr column, DescendantOf(rows, field_.route));
    const arrow::BinaryArray* texts = AsBytes(*column);
    std::unordered_map<std::string_view, Embedding> distinct;
    std::vector<const Embedding*> of_row(rows->length());
    std::vector<Embedding*> unknown;
    for (int64_t row = 0; texts != nullptr && row < rows->length(); ++row) {
      if (texts->IsNull(row) || texts->value_length(row) == 0) continue;
      const std::string_view text = texts->GetView(row);
      const auto [entry, is_new] = distinct.try_emplace(text, Embedding{text});
      Embedding& embedding = entry->second;
      of_row[row] = &embedding;
      if (!is_new) continue;
      embedding.vector = cache_.Find(text);
      if (!IsUtf8(text)) {
        embedding.refusal = "it is not UTF-8";
      } else if (embedding.vector.empty()) {
        unknown.push_back(&embedding);
      }
    }
    for (Group rest = unknown; !rest.empty();) {
      const size_t count = std::min(rest.size(), options_.Number("batch_size"));
      HR_TRY(Embed(rest.first(count), /*is_half=*/false, pulse));
      rest = rest.subspan(count);
    }
    HR_ASSIGN(const ArrayPtr vectors, Collect(of_row, output.failures));
    return WithColumn(*rows, options_.Text("into"), vectors);
  }

  Result<ArrayPtr> Collect(std::span<const Embedding* const> of_row,
                           std::vector<Failure>& failures) const {
    const auto numbers = std::make_shared<arrow::FloatBuilder>();
    arrow::ListBuilder vectors(arrow::default_memory_pool(), numbers);
    for (uint32_t row = 0; row < of_row.size(); ++row) {
      const Embedding* embedding = of_row[row];
      HR_TRY(FromArrow(vectors.Append(embedding != nullptr)));
      if (embedding == nullptr) continue;
      if (embedding->refusal.empty()) {
        HR_TRY(FromArrow(numbers->AppendValues(embedding->vector)));
      } else {
        failures.push_back({row, Failed("cannot embed `{}`: {}", field_.path, embedding->refusal)});
      }
    }
    return FromArrow(vectors.Finish());
  }

  /// Halves a refused group until the texts at fault are alone.
  Status Embed(Group group, bool is_half, const Pulse& pulse) {
    HR_ASSIGN(const HttpResponse response, Send(group, pulse));
    if (response.succeeded()) return ReadVectors(response.body, group);
    if (!BlamesInput(response.status)) return Refused(response);
    if (!is_half) {
      // An unknown model can be a 400 too, and is no row's fault.
      Embedding harmless{"test"};
      HR_ASSIGN(const HttpResponse probe, Send(std::array{&harmless}, pulse));
      if (!probe.succeeded()) return Refused(probe);
    }
    if (group.size() == 1) {
      group[0]->refusal = "the endpoint answered " + response.Summary();
      return {};
    }
    HR_TRY(Embed(group.first(group.size() / 2), /*is_half=*/true, pulse));
    return Embed(group.subspan(group.size() / 2), /*is_half=*/true, pulse);
  }

  Result<HttpResponse> Send(Group group, const Pulse& pulse) {
    Json body = {{"model", options_.Text("model")}, {"encoding_format", "float"}};
    if (options_.Has("dimensions")) body["dimensions"] = options_.Number("dimensions");
    for (const Embedding* embedding : group) body["input"].push_back(embedding->text);
    request_.body = Dump(body);
    return client_.Send(request_, pulse);
  }

  Error Refused(const HttpResponse& response) const {
    const bool is_denied = response.status == 401 || response.status == 403;
    return Failed("{} answered {}", MaskUrl(request_.url), response.Summary())
        .Hint("check {} of the embed step", is_denied ? "`api_key`" : "`url` and `model`");
  }

  Status ReadVectors(const std::string& body, Group group) {
    const auto malformed = [&](std::string_view fault) {
      return Failed("the response of {} {}", MaskUrl(request_.url), fault)
          .Hint("`url` must be an OpenAI-compatible embeddings endpoint");
    };
    if (!IsUtf8(body) || scanner_.ScanCopy(body) != JsonScanner::Outcome::kValid) {
      return malformed("is not JSON");
    }
    const std::vector<JsonView::Member> items = JsonView(scanner_.text())["data"].Members();
    if (items.size() != group.size()) {
      return malformed(
          fmt::format("has {} for {}", Count(items.size(), "vector"), Count(group.size(), "text")));
    }
    for (const JsonView::Member& item : items) {
      const int64_t index = item.value["index"].Integer().value_or(-1);
      if (index < 0 || index >= std::ssize(group) || !group[index]->vector.empty()) {
        return malformed("has a missing, repeated or unknown `index`");
      }
      Embedding& embedding = *group[index];
      embedding.vector = ParseVector(item.value["embedding"]);
      if (embedding.vector.empty()) return malformed("has an `embedding` that is not numbers");
      if (options_.Has("dimensions") && embedding.vector.size() != options_.Number("dimensions")) {
        return malformed("ignores `dimensions`");
      }
      cache_.Add(embedding.text, embedding.vector);
    }
    return {};
  }

  const Options& options_;
  Cache& cache_;
  HttpClient client_;
  HttpRequest request_;
  FoundField field_;
  JsonScanner scanner_;
};

class EmbedStep final : public BuiltinStep {
 public:
  explicit EmbedStep(const Options& options) : BuiltinStep("embed", kResultOptions, options) {}

  std::vector<std::string> Describe() const override {
    return {
        fmt::format("sends `{}` to {}", options().Text("column"), MaskUrl(options().Text("url")))};
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    return std::make_unique<EmbedWorker>(options(), cache_);
  }

 private:
  Cache cache_;
};

Result<std::unique_ptr<Step>> Make(const Options& options) {
  if (const Status checked = CheckRequest(RequestOf(options)); !checked.ok()) {
    return Error(checked.error()).At(options.PlaceOf("url"));
  }
  // Other users of the machine can see a command's arguments, and a replay stores them.
  const Setting& url = options.Nested("url");
  if (url.place.line == 0 && !url.is_from_environment && !UrlSecrets(url.text).empty()) {
    return BadUsage("`url` holds a password or a token, which cannot be an argument")
        .At(url.place)
        .Hint("give '${{NAME}}', in single quotes, for a variable");
  }
  return std::make_unique<EmbedStep>(options);
}

}  // namespace

Component<Step> EmbedComponent() {
  return {"embed", "Adds each text's vector from an OpenAI-compatible endpoint.", kOptions, Make};
}

}  // namespace headrace
