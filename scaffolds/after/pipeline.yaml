name: @name@
source: {type: file, path: sample.jsonl}
sink: {type: file, path: out/}
after:
  - {type: @type@, path: @code@}
