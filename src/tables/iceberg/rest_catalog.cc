// A table in a catalog that speaks Iceberg's REST protocol.

#include "core/text.h"
#include "net/http_client.h"
#include "tables/iceberg/catalog.h"
#include "tables/uuid.h"

namespace headrace::tables::iceberg {
namespace {

constexpr int kNotFound = 404;
constexpr int kConflict = 409;

std::string PercentEncoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    const bool is_plain = is_letter || IsDigit(c) || c == '-' || c == '_' || c == '.' || c == '~';
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<uint8_t>(c));
  }
  return encoded;
}

Error Refused(std::string_view doing, const HttpResponse& response) {
  Error error = Failed("the catalog refused to {}: {}", doing, Printable(response.Summary()));
  if (response.status == 401 || response.status == 403) error.hint = "check the option `token`";
  return error;
}

Result<Json> Answer(std::string_view doing, const HttpResponse& response) {
  if (!response.succeeded()) return Refused(doing, response);
  Json body = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (body.is_object()) return body;
  return Failed("the catalog's answer is not a JSON object: {}", Printable(response.Summary()));
}

class RestCatalog final : public Catalog {
 public:
  RestCatalog(std::string location, std::vector<std::string> levels, const Options& options)
      : client_(options),
        url_(options.Text("catalog")),
        warehouse_(options.Text("warehouse")),
        location_(std::move(location)),
        namespace_(std::move(levels)),
        name_(namespace_.back()) {
    namespace_.pop_back();
    while (url_.ends_with('/')) url_.pop_back();
    if (options.Has("token")) headers_.push_back("Authorization: Bearer " + options.Text("token"));
  }

  const std::shared_ptr<Store>& store() const override { return store_; }

  Result<MetadataPtr> Load() override {
    HR_TRY(Configure());
    HR_ASSIGN(const HttpResponse response, Send(TableUrl()));
    if (response.status != kNotFound) return Accept("load the table", response);
    if (!metadata_ || metadata_->exists()) {
      // Until the catalog names a place: one that holds nothing, and where nothing can be written.
      HR_TRY(Keep(Metadata::Blank(NewUuid(), location_.empty() ? "/dev/null" : location_)));
    }
    return metadata_;
  }

  /// A staged table is not listed, and becomes real with its first commit, rows and all.
  Status PrepareToWrite() override {
    HR_TRY(Load());
    if (metadata_->exists()) return {};
    Json request = Json::parse(R"({"stage-create": true, "properties": {"format-version": "2"},
        "schema": {"type": "struct", "fields": [{"id": 1, "name": "id", "required": false, "type": "long"}]}})");
    request["name"] = name_;
    if (!location_.empty()) request["location"] = location_;
    HR_ASSIGN(HttpResponse response, Send(tables_url_, request));
    if (response.status == kNotFound) {
      HR_TRY(CreateNamespace());
      HR_ASSIGN(response, Send(tables_url_, request));
    }
    if (response.status == kConflict) return Load().status();
    HR_ASSIGN(const Json staged, Answer("create the table", response));
    return Keep(
        Metadata::Blank(staged.at("metadata").at("table-uuid"), staged["metadata"].at("location")));
  }

  Result<MetadataPtr> Commit(Proposal proposal) override {
    const Json request = {{"identifier", {{"namespace", namespace_}, {"name", name_}}},
                          {"requirements", std::move(proposal.requirements)},
                          {"updates", std::move(proposal.updates)}};
    const Result<HttpResponse> response = Send(TableUrl(), request);
    if (response.ok() && response->succeeded()) return Accept("commit", *response);
    // An attempt whose answer was lost may have succeeded, and be what a retry conflicted with.
    HR_TRY(Load());
    if (metadata_->FindSnapshot(proposal.snapshot)) return metadata_;
    HR_TRY(response);
    if (response->status == kConflict) return nullptr;
    return Refused("commit", *response);
  }

 private:
  std::string TableUrl() const { return tables_url_ + '/' + PercentEncoded(name_); }

  Result<HttpResponse> Send(const std::string& url, const Json& body = {}) {
    const bool is_read = body.is_null();
    return client_.Send({.method = is_read ? "GET" : "POST",
                         .url = url,
                         .headers = headers_,
                         .body = is_read ? "" : Dump(body)},
                        [] { return Status(); });
  }

  Status Configure() {
    if (!tables_url_.empty()) return {};
    const std::string query = warehouse_.empty() ? "" : "?warehouse=" + PercentEncoded(warehouse_);
    HR_ASSIGN(const HttpResponse response, Send(url_ + "/v1/config" + query));
    HR_ASSIGN(const Json config, Answer("give its configuration", response));
    Json settings = Json::object();
    for (const char* part : {"defaults", "overrides"}) {
      if (Member(config, part).is_object()) settings.update(config[part]);
    }
    const std::string prefix = settings.value("prefix", "");
    namespaces_url_ = fmt::format("{}/v1/{}{}namespaces", url_, prefix, prefix.empty() ? "" : "/");
    std::vector<std::string> levels = namespace_;
    for (std::string& level : levels) level = PercentEncoded(level);
    tables_url_ = fmt::format("{}/{}/tables", namespaces_url_,
                              Join(levels, settings.value("namespace-separator", "%1F")));
    return {};
  }

  /// Outermost first, since some catalogs want a parent for each.
  Status CreateNamespace() {
    Json levels = Json::array();
    for (const std::string& level : namespace_) {
      levels.push_back(level);
      HR_ASSIGN(const HttpResponse response,
                Send(namespaces_url_, {{"namespace", levels}, {"properties", Json::object()}}));
      const bool is_last = levels.size() == namespace_.size();
      if (is_last && !response.succeeded() && response.status != kConflict)
        return Refused("create the namespace", response);
    }
    return {};
  }

  Result<MetadataPtr> Accept(std::string_view doing, const HttpResponse& response) {
    HR_ASSIGN(Json answer, Answer(doing, response));
    const Json& file = Member(answer, "metadata-location");
    if (file.is_string() && file == metadata_file_) return metadata_;
    HR_ASSIGN(Metadata metadata, Metadata::Parse(std::move(answer.at("metadata"))));
    HR_TRY(Keep(std::move(metadata)));
    metadata_file_ = file;
    return metadata_;
  }

  Status Keep(Metadata metadata) {
    if (!metadata_ || metadata.location() != metadata_->location()) {
      HR_ASSIGN(store_, OpenStore(metadata.location()));
    }
    metadata_ = std::make_shared<Metadata>(std::move(metadata));
    metadata_file_ = nullptr;
    return {};
  }

  HttpClient client_;
  std::vector<std::string> headers_{"Content-Type: application/json"};
  std::string url_;
  std::string warehouse_;
  std::string location_;
  std::vector<std::string> namespace_;
  std::string name_;
  // From the catalog's configuration:
  std::string namespaces_url_;
  std::string tables_url_;

  std::shared_ptr<Store> store_;
  MetadataPtr metadata_;
  Json metadata_file_;
};

}  // namespace

Result<std::unique_ptr<Catalog>> OpenRestCatalog(const std::string& location,
                                                 const Options& options) {
  if (const Status status = CheckRequest({.url = options.Text("catalog")}); !status.ok()) {
    return Error(status.error()).At(options.PlaceOf("catalog"));
  }
  const std::vector<std::string_view> levels = Split(options.Text("table"), '.');
  if (levels.size() < 2 || std::ranges::any_of(levels, &std::string_view::empty)) {
    return BadUsage(
               "with a `catalog`, `table` must be a namespace and a name, as in `sales.orders`")
        .At(options.PlaceOf("table"));
  }
  return std::make_unique<RestCatalog>(
      location, std::vector<std::string>(levels.begin(), levels.end()), options);
}

}  // namespace headrace::tables::iceberg
