// The Python host: `headrace_host._native`. The loop over records and their JSON are here. Loading
// the user's code, and jobs, are in headrace_host/.

#include "hosts/python/objects.h"
// Python's header has to come first.

#include <array>

#include "core/limits.h"
#include "hosts/host.h"
#include "hosts/python/json_writer.h"

namespace headrace::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

class Python final : public Language {
 public:
  /// `runtime` is a headrace_host.runtime.Runtime, and lasts as long as the process.
  Python(PyObject* runtime, Helpers helpers) : runtime_(runtime), helpers_(helpers) {}

  bool is_open() const override { return true; }

  /// The code's own threads run meanwhile.
  void SetIdle(bool is_idle) override {
    if (is_idle) {
      idle_ = PyEval_SaveThread();
    } else {
      PyEval_RestoreThread(idle_);
    }
  }

  Result<Json> Load(const Json& settings) override {
    HR_ASSIGN(Json loaded, Ask("load", settings));
    const std::string form = loaded.value("form", "");
    takes_dict_ = form == "dict";
    takes_bytes_ = form == "bytes";
    function_.reset(PyObject_GetAttrString(runtime_, "record_function"));
    if (loaded.value("wants_origins", false))
      context_.reset(PyObject_GetAttrString(runtime_, "context"));
    if (const Json& fields = loaded["shared"]["fields"]; takes_dict_ && fields.is_array())
      partial_.emplace(fields.get<std::vector<std::string>>(), scanner_);
    return loaded;
  }

  void Call(std::string_view record, bool is_json, RecordOutput& output) override {
    output_ = &output;
    spliced_ = nullptr;
    const Ref argument = takes_dict_ ? ReadDict(record)
                         : takes_bytes_
                             ? Ref(PyBytes_FromStringAndSize(record.data(), std::ssize(record)))
                             : NewText(record);
    const Ref result =
        argument ? python::Call(function_.get(), argument.get(), context_.get()) : nullptr;
    if (result && result == argument && !takes_dict_ && !record.empty()) {
      output.Emit(record, is_json);
    } else if (!result || !Emit(result.get(), /*may_be_several=*/true)) {
      if (auto [error, wants_retry] = TakeException(); wants_retry) {
        output.Retry(error);
      } else {
        output.Fail(error);
      }
    }
    reader_.ForgetFloats();
    output_ = nullptr;
  }

  std::string_view Types() override {
    if (writer_.TakeConverted()) {
      const Ref types(PyObject_CallMethod(runtime_, "take_new_types", nullptr));
      if (types && types.get() != Py_None) types_ = Utf8Of(types.get()).value_or("");
      PyErr_Clear();
    }
    return types_;
  }

  Status Work(Job& job) override {
    job_ = &job;
    job_types_.clear();
    spliced_ = nullptr;
    Json request = job.request();
    if (request["do"] == "parse") request["descriptor"] = job.file("file").fd();
    const Status outcome = Ask("work", request).status();
    job_ = nullptr;
    return outcome;
  }

  // What headrace_host calls. See _native.pyi.

  PyObject* Loads(PyObject* text) {
    const std::optional<std::string_view> utf8 = Utf8Of(text);
    return utf8 ? Parse(*utf8).release() : nullptr;
  }

  PyObject* Dumps(PyObject* value) {
    // The writer in use may be what has called user code.
    JsonWriter writer(helpers_, reader_);
    const std::optional<std::string_view> text = writer.Write(value);
    return text ? NewText(*text).release() : nullptr;
  }

  PyObject* Origin(PyObject* /*none*/) const {
    if (output_ == nullptr) return Share(Py_None).release();
    const auto [record, line] = output_->origin();
    return Py_BuildValue("NKK", NewText(output_->split_name(), "replace").release(), record, line);
  }

  PyObject* EmitRecord(PyObject* value) { return Done(Emit(value, /*may_be_several=*/false)); }

  PyObject* EmitCursor(PyObject* text) const {
    const std::optional<std::string_view> utf8 = Utf8Of(text);
    return Done(utf8 && Check(job_->AddCursor(*utf8)));
  }

  PyObject* EmitRows(PyObject* rows_and_given) const {
    const auto stream = [&](Py_ssize_t index) {
      PyObject* capsule = PyTuple_GetItem(rows_and_given, index);
      return static_cast<ArrowArrayStream*>(
          capsule == Py_None ? nullptr : PyCapsule_GetPointer(capsule, kStreamCapsule));
    };
    ArrowArrayStream* rows = stream(0);
    return Done(rows != nullptr && Check(job_->AddRows(*rows, stream(1))));
  }

  PyObject* OpenRows(PyObject* name) const {
    using Stream = ArrowOwner<ArrowArrayStream>;
    auto stream = std::make_unique<Stream>();
    if (!CheckInJob() || !Check(job_->OpenRows(std::string(Utf8Of(name).value_or("")), *stream)))
      return nullptr;
    return PyCapsule_New(stream.release(), kStreamCapsule, [](PyObject* capsule) {
      delete static_cast<Stream*>(PyCapsule_GetPointer(capsule, kStreamCapsule));
    });
  }

  PyObject* ReadTexts(PyObject* offset_given) const {
    uint64_t offset = PyLong_AsUnsignedLongLong(offset_given);
    const Result<std::optional<Messages>> messages =
        CheckInJob() ? job_->ReadMessages(kMainInput, offset) : std::optional<Messages>();
    if (PyErr_Occurred() != nullptr || !Check(messages.status())) return nullptr;
    const std::optional<Messages>& found = *messages;
    if (!found) return Share(Py_None).release();
    Ref texts(PyList_New(static_cast<Py_ssize_t>(found->size())));
    for (size_t row = 0; texts && row < found->size(); ++row)
      PyList_SetItem(texts.get(), static_cast<Py_ssize_t>(row),
                     NewText((*found)[row], "replace").release());
    return Py_BuildValue("NK", texts.release(), offset);
  }

 private:
  static PyObject* Done(bool ok) { return ok ? Share(Py_None).release() : nullptr; }

  bool Check(const Status& status) const {
    if (!status.ok()) PyErr_SetString(helpers_.refusal, status.error().message.c_str());
    return status.ok();
  }

  bool CheckInJob() const {
    return job_ != nullptr ||
           Check(Failed("inputs can be read only during the call that gets them"));
  }

  Ref Parse(std::string_view json) {
    JsonScanner scanner(JsonScanner::Numbers::kAsWritten);
    if (scanner.ScanCopy(json) != JsonScanner::Outcome::kValid) {
      Check(scanner.Explain());
      return nullptr;
    }
    const char* p = scanner.text().data();
    Ref value = own_reader_.Value(p);
    own_reader_.ForgetFloats();
    return value;
  }

  /// Calls a method of the runtime, which takes and returns JSON.
  Result<Json> Ask(const char* method, const Json& request) {
    const Ref argument = Parse(Dump(request));
    const Ref answer(argument ? PyObject_CallMethod(runtime_, method, "O", argument.get())
                              : nullptr);
    if (const auto text = answer ? writer_.Write(answer.get()) : std::nullopt)
      return Json::parse(*text, nullptr, false);
    auto [error, wants_retry] = TakeException();
    if (wants_retry && job_ != nullptr) job_->AskForRetry();
    if (job_ == nullptr) error.kind = Error::Kind::kUsage;
    return error;
  }

  /// The exception that is set, and whether it asks for a retry.
  std::pair<Error, bool> TakeException() {
    std::array<PyObject*, 3> parts{};
    auto& [type, value, traceback] = parts;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_NormalizeException(&type, &value, &traceback);
    if (traceback != nullptr) PyException_SetTraceback(value, traceback);
    const Ref description(PyObject_CallMethod(runtime_, "describe", "O", value));
    for (PyObject* part : parts) Py_XDECREF(part);
    const auto text = description ? writer_.Write(description.get()) : std::nullopt;
    PyErr_Clear();
    const Json json = Json::parse(text.value_or(""), nullptr, false);
    if (!json.is_object()) return {Failed("the code raised an error that cannot be shown"), false};
    return {json.get<Error>(), json.value("retry", false)};
  }

  Ref ReadDict(std::string_view record) {
    if (scanner_.Scan(record) != JsonScanner::Outcome::kValid) {
      Check(scanner_.Explain());
      return nullptr;
    }
    const char* p = scanner_.text().data();
    if (*p != '{') {
      Check(Failed("the record is not a JSON object, so it cannot be a `dict`"));
      return nullptr;
    }
    if (!partial_ || scanner_.is_irregular()) return reader_.Value(p);
    spliced_ = &*partial_;
    return partial_->Build(reader_);
  }

  bool EmitText(std::string_view text, bool is_json) {
    if (output_ == nullptr) {
      if (Types() != job_types_) {
        job_types_ = types_;
        if (!Check(job_->AddTypes(types_))) return false;
      }
      return Check(job_->AddMessage(text, is_json));
    }
    output_->Emit(text, is_json);
    // A generator that never ends must not run on once its record has failed.
    return !output_->has_failed() || Check(output_->failure());
  }

  bool Emit(PyObject* value, bool may_be_several) {
    const PyTypeObject* type = Py_TYPE(value);
    if (value == Py_None) return true;
    if (type == &PyDict_Type) {
      const std::optional<std::string_view> json = writer_.Write(value, spliced_);
      return json && EmitText(*json, writer_.is_shallow());
    }
    if (type == &PyUnicode_Type) {
      const std::optional<std::string_view> text = Utf8Of(value);
      return text && (text->empty() || EmitText(*text, /*is_json=*/false));
    }
    if (!may_be_several || (type != &PyList_Type && PyIter_Check(value) == 0)) {
      const Ref plain =
          python::Call(helpers_.plain_output, value, may_be_several ? Py_True : Py_False);
      return plain && Emit(plain.get(), may_be_several);
    }
    const Ref outputs(PyObject_GetIter(value));
    while (const Ref item{outputs ? PyIter_Next(outputs.get()) : nullptr}) {
      if (!Emit(item.get(), /*may_be_several=*/false)) return false;
    }
    return PyErr_Occurred() == nullptr;
  }

  PyObject* runtime_;
  Helpers helpers_;
  PyThreadState* idle_ = nullptr;

  Ref function_;
  /// Null unless the function takes it.
  Ref context_;
  bool takes_dict_ = false;
  bool takes_bytes_ = false;
  JsonScanner scanner_{JsonScanner::Numbers::kAsWritten};
  JsonReader reader_;
  /// For all that is not the record in hand.
  JsonReader own_reader_;
  JsonWriter writer_{helpers_, reader_};
  std::optional<PartialDict> partial_;
  std::string types_;

  // What is in hand:
  RecordOutput* output_ = nullptr;
  const PartialDict* spliced_ = nullptr;
  Job* job_ = nullptr;
  /// The last that the job has been told.
  std::string job_types_;
};

Python* host = nullptr;

PyObject* Serve(PyObject* /*module*/, PyObject* arguments) {
  PyObject* runtime = nullptr;
  Helpers helpers;
  if (PyArg_ParseTuple(arguments, "OOOOO", &runtime, &helpers.plain, &helpers.plain_key,
                       &helpers.plain_output, &helpers.refusal) == 0)
    return nullptr;
  host = new Python(runtime, helpers);
  ServeEngine(*host);
}

template <auto kMethod>
constexpr PyMethodDef Method(const char* name, int flags = METH_O) {
  return {name, [](PyObject*, PyObject* argument) { return (host->*kMethod)(argument); }, flags};
}

auto methods = std::to_array<PyMethodDef>({
    {"serve", Serve, METH_VARARGS},
    Method<&Python::Loads>("loads"),
    Method<&Python::Dumps>("dumps"),
    Method<&Python::Origin>("origin", METH_NOARGS),
    Method<&Python::EmitRecord>("emit_record"),
    Method<&Python::EmitCursor>("emit_cursor"),
    Method<&Python::EmitRows>("emit_rows", METH_VARARGS),
    Method<&Python::OpenRows>("open_rows"),
    Method<&Python::ReadTexts>("read_texts"),
    {},
});

PyModuleDef definition{PyModuleDef_HEAD_INIT, "_native", nullptr, -1, methods.data()};

}  // namespace
}  // namespace headrace::python

// NOLINTNEXTLINE(readability-identifier-naming,bugprone-reserved-identifier): Python's own rule.
PyMODINIT_FUNC PyInit__native() { return PyModule_Create(&headrace::python::definition); }
