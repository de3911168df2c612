import type { JSX } from 'preact';

export interface Message {
  readonly label: string;
  readonly tone: 'good' | 'warn' | 'bad' | 'muted';
  readonly text: string;
  readonly notes?: readonly string[];
}

/** Always there, since a screen reader tells only of changes inside a region that it knows. */
export function Toast({ message, onClose }: { readonly message: Message | undefined; onClose(): void }): JSX.Element {
  return (
    <div class="toast" aria-live="polite">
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
