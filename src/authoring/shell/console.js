// The step behind the JavaScript that is typed in `headrace shell`. Each record is a request to
// evaluate code in the global scope, and its output is what that printed or threw.

async function evaluateForShell(request, context) {
  const { code, entry } = JSON.parse(request);
  const lines = [];
  const withBigInts = (_, value) => (typeof value === "bigint" ? JSON.rawJSON(value) : value);
  const show = (value) => {
    const isData =
      typeof value === "object" && !(value instanceof Error || value instanceof RegExp);
    return isData ? JSON.stringify(value, withBigInts) : String(value);
  };
  globalThis.print = console.log = (...values) => void lines.push(values.map(show).join(" "));
  try {
    // Called by another name, `eval` runs in the global scope.
    const evaluate = eval;
    const value = await evaluate(code);
    if (entry) {
      const call = (record, given = context) => value(record, given);
      // `default` is a keyword, so that export goes by two other names.
      for (const name of entry === "default" ? ["step", value.name] : [entry]) {
        globalThis[name] = call;
      }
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
