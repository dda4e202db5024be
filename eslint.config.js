import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";
import typescript from "typescript-eslint";

// Scripts of the kind that users write: sloppy mode, with entry points that only the engine calls.
const userScripts = [
  "examples/**/*.js",
  "bench/workloads/**/*.js",
  "tests/**/fixtures/**/*.js",
  "scaffolds/**/*.js",
  "src/authoring/shell/console.js",
];

export default defineConfig(
  globalIgnores([".toolchain/", "build/", "build-*/"]),
  js.configs.recommended,
  {
    files: ["src/**/*.ts"],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
  },
  {
    files: ["**/*.ts"],
    ignores: ["src/**"],
    extends: [typescript.configs.recommended],
  },
  {
    files: ["*.js", "tests/**/*.js", "tools/**/*.js", "bench/peers/*.js"],
    ignores: userScripts,
    languageOptions: { globals: globals.node },
  },
  {
    files: userScripts,
    languageOptions: {
      sourceType: "script",
      globals: { console: "readonly", print: "readonly" },
    },
    rules: { "no-unused-vars": ["error", { vars: "local" }] },
  },
);
