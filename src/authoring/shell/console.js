// The step behind the JavaScript that is typed in `headrace shell`. Each record is a request to
// evaluate code in the global scope, and its output is what that printed or threw.

function evaluateForShell(request, context) {
  const { code, entry } = JSON.parse(request);
  const lines = [];
  const show = (value) => {
    const isData =
      typeof value === "object" && !(value instanceof Error || value instanceof RegExp);
    return isData ? JSON.stringify(value) : String(value);
  };
  globalThis.print = console.log = (...values) => void lines.push(values.map(show).join(" "));
  try {
    // Called by another name, `eval` runs in the global scope.
    const evaluate = eval;
    const value = evaluate(code);
    if (entry) {
      globalThis[entry] = (text, given = context) => value(text, given);
    } else if (value !== undefined) {
      lines.push(show(value));
    }
    return JSON.stringify({ lines });
  } catch (thrown) {
    const frames = String(thrown?.stack).split("\n");
    const own = frames.filter((frame) => /^ +at (?!.*(console\.js|<anonymous>))/.test(frame));
    return JSON.stringify({ lines, error: [show(thrown), ...own].join("\n") });
  }
}
