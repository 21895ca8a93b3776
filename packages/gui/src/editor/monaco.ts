// Import only the features in use: the full editor doubles the bundle size and build time.
import 'monaco-editor/editor/browser/coreCommands.js';
import 'monaco-editor/editor/contrib/suggest/browser/suggestController.js';
import 'monaco-editor/features/bracketMatching/register.js';
import 'monaco-editor/features/codicon/register.js';
import 'monaco-editor/features/comment/register.js';
import 'monaco-editor/features/find/register.js';
import 'monaco-editor/features/folding/register.js';
import 'monaco-editor/features/gotoError/register.js';
import 'monaco-editor/features/hover/register.js';
import 'monaco-editor/features/linesOperations/register.js';
import 'monaco-editor/features/multicursor/register.js';
import 'monaco-editor/features/snippet/register.js';
import 'monaco-editor/features/toggleTabFocusMode/register.js';
import 'monaco-editor/features/wordOperations/register.js';
import 'monaco-editor/languages/definitions/javascript/register.js';
import 'monaco-editor/languages/definitions/yaml/register.js';
import * as monaco from 'monaco-editor/editor.js';
import { configureMonacoYaml, type JSONSchema } from 'monaco-yaml';

export { monaco };

window.MonacoEnvironment = {
  getWorker: () => new Worker(new URL('./editor.worker.ts', import.meta.url), { type: 'module' }),
};

/** monaco-yaml passes `createData` and expects the editor to start its worker, which Monaco leaves to the caller. */
function createYamlWorker<T extends object>({
  createData,
}: {
  createData?: unknown;
}): monaco.editor.MonacoWebWorker<T> {
  const worker = new Worker(new URL('./yaml.worker.ts', import.meta.url), { type: 'module' });
  // The first message installs the worker's handler, and the second initializes it.
  worker.postMessage(null);
  worker.postMessage(createData);
  return monaco.editor.createWebWorker({ worker });
}

// The schema gives completion and help. Errors come from the controller, which also checks expressions.
const yaml = configureMonacoYaml(
  { ...monaco, editor: { ...monaco.editor, createWebWorker: createYamlWorker } },
  { enableSchemaRequest: false, validate: false, hoverSchemaSource: false },
);

export function setCompletionSchema(schema: object, model: monaco.editor.ITextModel): void {
  const fileMatch = [model.uri.toString()];
  void yaml.update({ schemas: [{ uri: 'yardmaster:schema', fileMatch, schema: schema as JSONSchema }] });
}

/** Applies the page's current colors to the editor theme. */
export function applyColorScheme(scheme: 'light' | 'dark'): void {
  const style = getComputedStyle(document.documentElement);
  // The editor takes six digits only, and the build shortens `#ffffff`.
  const getColor = (name: string): string => style.getPropertyValue(name).replace(/^#(.)(.)(.)$/, '#$1$1$2$2$3$3');
  const tokens = {
    type: '--link',
    string: '--text',
    number: '--success',
    keyword: '--warning',
    comment: '--text-muted',
  };
  monaco.editor.defineTheme('yardmaster', {
    base: scheme === 'dark' ? 'vs-dark' : 'vs',
    inherit: true,
    rules: Object.entries({ ...tokens, 'string.yaml': '--text' }).map(([token, name]) => ({
      token,
      foreground: getColor(name),
    })),
    colors: {
      'editor.background': getColor('--surface'),
      'editor.foreground': getColor('--text'),
      'editor.lineHighlightBackground': getColor('--surface-muted'),
      'editorLineNumber.foreground': getColor('--text-muted'),
    },
  });
  monaco.editor.setTheme('yardmaster');
}

void document.fonts.load('13px "IBM Plex Mono"').then(() => monaco.editor.remeasureFonts());
