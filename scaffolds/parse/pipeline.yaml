name: @name@
source:
  type: file
  path: sample.txt
  parse: {type: @type@, path: @code@}
sink: {type: file, path: "-"}
