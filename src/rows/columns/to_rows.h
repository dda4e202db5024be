#pragma once

#include "rows/columns/column.h"
#include "rows/columns/columns.h"

namespace headrace {

/// What the steps that make rows of JSON and of CSV share.
class ToRowsStep : public Step, public Learner {
 public:
  explicit ToRowsStep(ToRowsOptions options) : options_(std::move(options)) {}

  const std::string& name() const final { return name_; }
  const std::string& version() const final { return version_; }
  Shape input_shape() const final { return options_.from; }
  Shape output_shape() const final { return Shape::kRows; }
  bool is_serial() const final { return mode_ == Mode::kLearn; }
  Learner* learner() final { return options_.declared ? nullptr : this; }
  void SetMode(Mode mode) override { mode_ = mode; }

  const ToRowsOptions& options() const { return options_; }
  Mode mode() const { return mode_; }

 private:
  std::string name_ = "schema";
  std::string version_;
  ToRowsOptions options_;
  Mode mode_ = Mode::kFinal;
};

inline Error Drift() { return {Error::Kind::kDrift, "the schema is too narrow"}; }

std::unique_ptr<Step> NewJsonToRowsStep(ToRowsOptions options);
std::unique_ptr<Step> NewCsvToRowsStep(ToRowsOptions options);

/// Adds a value of a declared type from its JSON text.
Status AppendJsonText(std::string_view text, Column& column);

}  // namespace headrace
