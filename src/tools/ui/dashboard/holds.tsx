import type { JSX } from 'preact';
import type { Hold } from '../../dashboard/protocol.js';

export function Why({ hold }: { readonly hold: Hold }): JSX.Element {
  return (
    <>
      {hold.why}
      {hold.in && <span class="muted">{` (in ${hold.in[0]} of ${hold.in[1]} processes)`}</span>}
    </>
  );
}
