// What the dependency's and the client's processes have in common.
import { once } from 'node:events';

process.on('disconnect', () => process.exit());

/** Sends the parent a message, and gives its next. */
export async function ask(message) {
  const answer = once(process, 'message');
  process.send(message);
  return (await answer)[0];
}

/** Gives the time since `startAt`, a moment of the wall clock that all processes were told. */
export function stopwatch(startAt) {
  const origin = performance.now() + startAt - Date.now();
  return () => performance.now() - origin;
}
