/**
 * Monaco assigns new ids to its completion rows but leaves `aria-activedescendant` at the old id, which breaks screen
 * readers. Keeps the attribute in sync until the returned function is called.
 */
export function fixCompletionFocus(editor: HTMLElement): () => void {
  const observer = new MutationObserver(() => {
    const list = editor.querySelector('.suggest-widget [aria-activedescendant]');
    const focused = list?.querySelector('.monaco-list-row.focused');
    if (!focused) list?.removeAttribute('aria-activedescendant');
    else if (list?.getAttribute('aria-activedescendant') !== focused.id)
      list?.setAttribute('aria-activedescendant', focused.id);
  });
  observer.observe(editor, { subtree: true, attributeFilter: ['aria-activedescendant'] });
  return () => observer.disconnect();
}
