import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';

export interface Message {
  readonly label: string;
  readonly tone: 'good' | 'warn' | 'bad' | 'muted';
  readonly text: string;
  readonly notes?: readonly string[];
}

/** How far the widest message reaches from the window's right edge. */
const REACH_PX = 640;

/** Whether the last control that was used is low in the window, where an answer would cover it. */
function useLowControl(): boolean {
  const [low, setLow] = useState(false);
  useEffect(() => {
    // Enter in a form clicks its button too.
    const note = ({ target }: Event): void => {
      const box = (target as Element).closest('main button')?.getBoundingClientRect();
      if (box) setLow(box.top > innerHeight * 0.6 && box.right > innerWidth - REACH_PX);
    };
    addEventListener('click', note, true);
    return () => removeEventListener('click', note, true);
  }, []);
  return low;
}

/** Always there, since a screen reader tells only of changes inside a region that it knows. */
export function Toast({ message, onClose }: { readonly message: Message | undefined; onClose(): void }): JSX.Element {
  const low = useLowControl();
  return (
    <div class={low ? 'toast above' : 'toast'} aria-live="polite">
      {message && (
        <div class={`notice ${message.tone}`}>
          <b>{message.label}</b>
          <span>
            {message.text}
            {message.notes?.map((note) => (
              <small key={note}>{note}</small>
            ))}
          </span>
          {message.tone !== 'muted' && (
            <button type="button" class="quiet small" onClick={onClose}>
              Close
            </button>
          )}
        </div>
      )}
    </div>
  );
}
