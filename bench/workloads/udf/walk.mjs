// walk.js as a module.
export default function mask(node) {
  for (const key in node) {
    const value = node[key];
    if (typeof value === "string") {
      if (value.indexOf("@") > 0) node[key] = value.replace(/[\w.]+@[\w.]+/g, "***");
    } else if (value !== null && typeof value === "object") {
      mask(value);
    }
  }
  return node;
}
