name: @name@
source: {type: file, path: sample.jsonl}
steps:
  - {type: @type@, path: @code@}
sinks:
  - {type: file, path: out/apps/, when: "route = 'apps'"}
  - {type: file, path: out/finance/, when: "route = 'finance'"}
