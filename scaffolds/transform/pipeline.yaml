name: @name@
source: {type: file, path: sample.jsonl}
steps:
  - {type: @type@, path: @code@}
sink: {type: file, path: "-"}
