import type { JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Press } from './press.js';

export interface Question {
  readonly text: string;
  readonly detail: string;
  confirm(): void;
}

/** The browser's own `confirm` would stop the page from updating while it is open. */
export function Confirm({ question, onClose }: { readonly question: Question; onClose(): void }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const answer = (yes: boolean): void => {
    dialog.current?.close();
    if (yes) question.confirm();
  };
  return (
    <dialog ref={dialog} class="card" aria-labelledby="question" onClose={onClose}>
      <h2 id="question">{question.text}?</h2>
      <p class="muted">{question.detail}</p>
      {/* The first button gets the focus, so a second Enter does no harm. */}
      <div class="row">
        <Press class="push" onPress={() => answer(false)}>
          Cancel
        </Press>
        <Press class="primary" onPress={() => answer(true)}>
          Confirm
        </Press>
      </div>
    </dialog>
  );
}
