import { lazy, type ReactNode, Suspense } from 'react';
import { Loading } from '../components/query-states.tsx';
import type { EditorProps } from './monaco-editor.tsx';
import './editor.css';

export type { EditorHandle } from './monaco-editor.tsx';

const MonacoEditor = lazy(() => import('./monaco-editor.tsx'));

/** Fills its container's height. Read-only without `onChange`. */
export function Editor(props: EditorProps): ReactNode {
  return (
    <div className="editor">
      <Suspense fallback={<Loading />}>
        <MonacoEditor {...props} />
      </Suspense>
    </div>
  );
}
