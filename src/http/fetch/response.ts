import { ignore } from '../../engine/runtime/host.js';
import type { Received } from './messages.js';

/** A response of any implementation. Their types differ in detail. */
export interface AnyResponse extends Pick<Response, 'ok' | 'status' | 'url'> {
  readonly headers: Pick<Headers, 'get'>;
  readonly body: { cancel(): Promise<void> } | null;
}

export function release(response: Pick<Received, 'body'> | undefined): void {
  response?.body?.cancel().catch(ignore);
}

/** Types whose bodies last, and are quiet for as long as there is no news. */
const LASTING =
  /^(text\/event-stream|multipart\/x-mixed-replace|application\/(x-)?(ndjson|jsonl|json-seq|stream\+json|grpc))|stream=watch/i;

export const isLasting = ({ headers }: Received): boolean => LASTING.test(headers.get('content-type') ?? '');
