import { useComputedColorScheme } from '@mantine/core';
import { type ReactNode, type Ref, useEffect, useEffectEvent, useImperativeHandle, useRef, useState } from 'react';
import { notify } from '../components/notifications.tsx';
import { fixCompletionFocus } from './completion-focus.ts';
import { setCompletionSchema, applyColorScheme, monaco } from './monaco.ts';

interface TextPosition {
  line: number;
  column: number;
}

export interface EditorHandle {
  /** Inserts `text` at the cursor. */
  insert(text: string): void;
  goTo(position: TextPosition): void;
}

export interface EditorProps {
  label: string;
  language: 'yaml' | 'javascript' | 'plaintext';
  value: string;
  onChange?: (value: string) => void;
  schema?: object;
  problems?: (TextPosition & { message: string })[];
  /** The initial cursor line. */
  startLine?: number;
  ref?: Ref<EditorHandle>;
}

const OPTIONS: monaco.editor.IStandaloneEditorConstructionOptions = {
  automaticLayout: true,
  // The page's hotkeys recognize a text area as an input, and would take a "/" that is typed into an EditContext.
  editContext: false,
  fixedOverflowWidgets: true,
  fontFamily: '"IBM Plex Mono", monospace',
  fontSize: 12.5,
  hideCursorInOverviewRuler: true,
  lineHeight: 20,
  lineNumbersMinChars: 4,
  minimap: { enabled: false },
  overviewRulerBorder: false,
  padding: { top: 10, bottom: 10 },
  quickSuggestions: { other: true, strings: true, comments: false },
  renderFinalNewline: 'on',
  scrollBeyondLastLine: false,
  scrollbar: { alwaysConsumeMouseWheel: false, verticalScrollbarSize: 10, horizontalScrollbarSize: 10 },
  tabSize: 2,
  wordBasedSuggestions: 'off',
};

let modelCount = 0;

export default function MonacoEditor(props: EditorProps): ReactNode {
  const { label, language, value, onChange, schema, problems, startLine = 1, ref } = props;
  const host = useRef<HTMLDivElement>(null);
  const [editor, setEditor] = useState<monaco.editor.IStandaloneCodeEditor>();
  const scheme = useComputedColorScheme('light', { getInitialValueInEffect: false });
  const getCurrentValue = useEffectEvent(() => value);
  // Typed text returns as `value`, possibly after further keystrokes, and must not be applied again.
  const pendingValues = useRef<string[]>([]);
  const isApplyingValue = useRef(false);
  const handleChange = useEffectEvent((text: string) => {
    if (isApplyingValue.current) return;
    pendingValues.current.push(text);
    onChange?.(text);
  });

  // The page's colors change in an ancestor's effect, which runs after this one.
  useEffect(() => queueMicrotask(() => applyColorScheme(scheme)), [scheme]);

  useEffect(() => {
    const model = monaco.editor.createModel(getCurrentValue(), language, monaco.Uri.file(`/${++modelCount}`));
    const created = monaco.editor.create(host.current!, {
      ...OPTIONS,
      model,
      ariaLabel: label,
      wordWrap: language === 'plaintext' ? 'off' : 'on',
    });
    model.onDidChangeContent(() => handleChange(model.getValue()));
    created.setPosition({ lineNumber: startLine, column: 1 });
    created.revealLineInCenter(startLine);
    setEditor(created);
    return () => {
      created.dispose();
      model.dispose();
    };
  }, [label, language]);

  useEffect(() => fixCompletionFocus(host.current!), []);

  const readOnly = !onChange;
  useEffect(() => editor?.updateOptions({ readOnly }), [editor, readOnly]);

  useEffect(() => {
    const model = editor?.getModel();
    const pendingIndex = pendingValues.current.lastIndexOf(value);
    pendingValues.current = pendingIndex < 0 ? [] : pendingValues.current.slice(pendingIndex + 1);
    if (!model || pendingIndex >= 0 || model.getValue() === value) return;
    isApplyingValue.current = true;
    model.pushEditOperations([], [{ range: model.getFullModelRange(), text: value }], () => null);
    editor?.setPosition({ lineNumber: 1, column: 1 });
    isApplyingValue.current = false;
  }, [editor, value]);

  useEffect(() => {
    const model = editor?.getModel();
    if (model && schema) setCompletionSchema(schema, model);
  }, [editor, schema]);

  useEffect(() => {
    const model = editor?.getModel();
    if (!model) return;
    const markers = (problems ?? []).map(({ line, column, message }) => ({
      severity: monaco.MarkerSeverity.Error,
      message,
      startLineNumber: line,
      startColumn: column,
      endLineNumber: line,
      endColumn: model.getLineMaxColumn(Math.min(line, model.getLineCount())),
    }));
    monaco.editor.setModelMarkers(model, 'yardmaster', markers);
  }, [editor, problems]);

  useImperativeHandle(ref, () => ({
    insert(text) {
      // 1:1 is the initial cursor position, where an insertion is never intended.
      if (editor?.getPosition()?.equals({ lineNumber: 1, column: 1 })) {
        return notify('warning', `Put the cursor where ${text} belongs, then click again.`);
      }
      editor?.executeEdits('insert', [{ range: editor.getSelection()!, text, forceMoveMarkers: true }]);
      editor?.focus();
    },
    goTo({ line, column }) {
      editor?.setPosition({ lineNumber: line, column });
      editor?.revealLineInCenterIfOutsideViewport(line);
      editor?.focus();
    },
  }));

  return <div className="editor-host" ref={host} />;
}
