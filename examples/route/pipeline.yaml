name: route
source: {type: file, path: ../logs.jsonl}
steps:
  - {type: javascript, path: route.js, function: process}
sink: {type: file, path: "-"}
