// A request that was never sent says nothing of those before it. Node tells of every HTTP request, whoever makes it.

import { ambientCaller } from '../../engine/caller.js';
import { host } from '../../engine/runtime/host.js';
import { SAFE_METHODS } from '../classify/safe-methods.js';
import { Witness } from './witness.js';

interface Message {
  readonly request: { readonly method: string };
  readonly response?: { readonly statusCode: number };
}

/** An answer arrives in its connection's async context, and not in its caller's. */
const writers = new WeakMap<object, Witness>();

function began(message: unknown): void {
  const [{ request }, witness] = [message as Message, ambientCaller()];
  if (!(witness instanceof Witness)) return;
  witness.eventful ||= witness.changed;
  if (!SAFE_METHODS.includes(request.method)) writers.set(request, witness);
}

function answered(message: unknown): void {
  const { request, response } = message as Required<Message>;
  const witness = writers.get(request);
  if (witness && response.statusCode < 400) witness.changed = true;
}

const LISTENERS = Object.entries({
  'undici:request:create': began,
  'undici:request:headers': answered,
  'http.client.request.start': began,
  'http.client.response.finish': answered,
});

/** Tells each witness of the writes that succeed under it, until the function that it gives is called. */
export function watchWrites(): () => void {
  const channels = host?.getBuiltinModule?.('diagnostics_channel');
  for (const [name, listener] of LISTENERS) channels?.subscribe(name, listener);
  return () => {
    for (const [name, listener] of LISTENERS) channels?.unsubscribe(name, listener);
  };
}
