// The only file that imports CodeMirror. It is loaded when first shown.

import { defaultKeymap, history, historyKeymap } from "@codemirror/commands";
import { yaml } from "@codemirror/lang-yaml";
import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { type Diagnostic, setDiagnostics } from "@codemirror/lint";
import { type Text, Transaction } from "@codemirror/state";
import { EditorView, keymap, lineNumbers, placeholder } from "@codemirror/view";
import { tags } from "@lezer/highlight";
import { type Ref, useEffect, useEffectEvent, useImperativeHandle, useRef } from "react";
import type { Problem } from "~/api/failure";
import { styleNonce } from "~/theme/nonce";

export interface EditorHandle {
  goToLine(line: number): void;
}

interface Props {
  ref: Ref<EditorHandle>;
  label: string;
  value: string;
  onChange: (value: string) => void;
  /** Each is marked on its line. */
  problems: readonly Problem[];
}

export default function Editor({ ref, label, value, onChange, problems }: Props) {
  const parent = useRef<HTMLDivElement>(null);
  const editor = useRef<EditorView>(null);
  const changed = useEffectEvent(onChange);

  useEffect(() => {
    const view = new EditorView({
      parent: parent.current ?? undefined,
      extensions: [
        basics,
        EditorView.cspNonce.of(styleNonce),
        EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
        EditorView.updateListener.of(({ transactions, state }) => {
          const typed = transactions.some((one) => one.docChanged && !one.annotation(Transaction.remote));
          if (typed) changed(state.doc.toString());
        }),
      ],
    });
    editor.current = view;
    return () => view.destroy();
  }, [label]);

  useEffect(() => {
    const view = editor.current;
    if (!view || view.state.doc.toString() === value) return;
    view.dispatch({
      changes: { from: 0, to: view.state.doc.length, insert: value },
      // It came from outside, so it is not reported back, where it could overwrite something newer.
      annotations: [Transaction.remote.of(true), Transaction.addToHistory.of(false)],
    });
  }, [value]);

  useEffect(() => {
    const view = editor.current;
    view?.dispatch(setDiagnostics(view.state, marks(view.state.doc, problems)));
  }, [problems]);

  useImperativeHandle(ref, () => ({
    goToLine(line) {
      const view = editor.current;
      view?.dispatch({ selection: { anchor: lineAt(view.state.doc, line).to }, scrollIntoView: true });
      view?.focus();
    },
  }));

  return <div ref={parent} />;
}

function lineAt(text: Text, line: number) {
  return text.line(Math.min(line, text.lines));
}

function marks(text: Text, problems: readonly Problem[]): Diagnostic[] {
  return problems.flatMap(({ line, message }) => {
    if (!line) return [];
    const { to, text: content } = lineAt(text, line);
    return { from: to - content.trimStart().length, to, severity: "error", message };
  });
}

// Tab is left alone, so that the keyboard can leave the editor.
const basics = [
  lineNumbers(),
  history(),
  keymap.of([...defaultKeymap, ...historyKeymap]),
  placeholder("Paste YAML or JSON, or open a file."),
  yaml(),
  EditorView.lineWrapping,
  // Left to replace a selection itself, Chromium keeps its colours in style attributes, which the content policy forbids.
  EditorView.domEventHandlers({
    beforeinput(event, view) {
      const range = getSelection()?.getRangeAt(0);
      if (event.inputType !== "insertText" || event.data === null || !range || range.collapsed) return false;
      const { from, to } = view.state.selection.main;
      // The editor draws only the lines in view, so its own selection may reach further than the browser's.
      const changes = view.state.changes({
        from: from < to ? from : view.posAtDOM(range.startContainer, range.startOffset),
        to: from < to ? to : view.posAtDOM(range.endContainer, range.endOffset),
        insert: event.data,
      });
      view.dispatch({ changes, selection: { anchor: changes.mapPos(to, 1) }, userEvent: "input.type" });
      return true;
    },
  }),
  syntaxHighlighting(
    HighlightStyle.define([
      { tag: tags.propertyName, color: "var(--accent)" },
      { tag: [tags.comment, tags.meta, tags.punctuation], color: "var(--text-soft)" },
    ]),
  ),
  EditorView.theme({
    "&": { height: "max(280px, 100dvh - 290px)", fontSize: "0.78125rem" },
    "&.cm-focused": { outline: "2px solid var(--accent)", outlineOffset: "-2px" },
    ".cm-scroller": { fontFamily: "var(--mono)", lineHeight: "1.25rem" },
    ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
    ".cm-gutters": { padding: "0 4px 0 10px", border: "none", background: "none", color: "var(--text-soft)" },
    ".cm-placeholder": { color: "var(--text-soft)" },
    ".cm-lintRange-error": { backgroundColor: "var(--bad-wash)" },
    ".cm-tooltip": { border: "1px solid var(--line-strong)", background: "var(--surface)" },
  }),
];
