name: @name@
source: {type: @type@, path: @code@, function: orders}
sink: {type: file, path: out/}
