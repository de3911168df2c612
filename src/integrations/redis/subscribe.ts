// A subscription needs a connection of its own, and each client makes, frees and ends one in its own way.
import { nextTurn } from '../../engine/runtime/clock.js';
import { ignore } from '../../engine/runtime/host.js';

interface Connection {
  on(event: string, listener: (...args: string[]) => void): unknown;
  connect(): Promise<unknown>;
  disconnect(): unknown;
  destroy?(): unknown;
}

interface IoRedis extends Connection {
  readonly status: string;
  readonly stream: { unref?(): void };
  nodes?(role: 'master'): IoRedis[];
  duplicate(options: object): IoRedis;
  subscribe(channel: string): Promise<unknown>;
}

interface NodeRedis extends Connection {
  readonly isOpen: boolean;
  readonly options?: { readonly socket?: object };
  getMasters?(): { readonly client?: NodeRedis | Promise<unknown> }[];
  duplicate(options: object): NodeRedis;
  subscribe(channel: string, listener: (message: string) => void): Promise<unknown>;
  unref?(): void;
}

export interface Subscription {
  /** False once its connection has failed, or the client that it was made from has been closed. */
  readonly open: boolean;
  close(): void;
}

interface Twin {
  readonly connection: Connection;
  subscribe(): Promise<unknown>;
  sourceIsOpen(): boolean;
}

/** Every node of a cluster gets every message, so the nodes can share the subscribers. */
const anyOf = <T>(nodes: readonly T[]): T => nodes[Math.floor(Math.random() * nodes.length)] as T;

function twinOfIoRedis(client: IoRedis, channel: string, hear: (message: string) => void): Twin {
  const connection = (client.nodes ? anyOf(client.nodes('master')) : client).duplicate({
    lazyConnect: true,
    retryStrategy: null,
    sentinelRetryStrategy: null,
    enableReadyCheck: false,
    enableAutoPipelining: false,
    // Or a silent peer would keep a timer running after the end.
    disconnectTimeout: 0,
  });
  connection.on('connect', () => connection.stream.unref?.());
  connection.on('message', (_, message = '') => hear(message));
  return { connection, subscribe: () => connection.subscribe(channel), sourceIsOpen: () => client.status !== 'end' };
}

function twinOfNodeRedis(client: NodeRedis, channel: string, hear: (message: string) => void): Twin {
  const connected = client.getMasters?.().flatMap(({ client: node }) => (node && 'isOpen' in node ? [node] : []));
  const source = connected ? anyOf(connected) : client;
  const connection = source.duplicate({
    socket: { ...source.options?.socket, reconnectStrategy: () => new Error('The fleet reconnects by itself') },
    clientSideCache: undefined,
    pingInterval: undefined,
  });
  // Sentinel and the first releases of 4 lack this. There the subscription ends with its source, which holds the process until then.
  connection.unref?.();
  return { connection, subscribe: () => connection.subscribe(channel, hear), sourceIsOpen: () => source.isOpen };
}

/**
 * Subscribes on a connection like the client's, which never reconnects and never keeps the process alive.
 * Gives nothing for a client that cannot be copied, such as a pool or a wrapper.
 */
export function subscribe(client: object, channel: string, hear: (message: string) => void): Subscription | undefined {
  let open = true;
  const heard = (message: string): void => void (open && hear(String(message)));
  let twin: Twin;
  try {
    twin =
      'evalsha' in client
        ? twinOfIoRedis(client as object as IoRedis, channel, heard)
        : twinOfNodeRedis(client as NodeRedis, channel, heard);
  } catch {
    return undefined;
  }
  const { connection } = twin;
  const disconnect = async (): Promise<unknown> =>
    connection.destroy ? connection.destroy() : connection.disconnect();
  const close = (): void => {
    open = false;
    disconnect().catch(ignore);
  };
  const fail = (): void => {
    if (open) nextTurn(close);
    open = false;
  };
  connection.on('error', fail);
  connection.on('end', fail);
  // In node-redis 4, a connection that is closed while it is being made can still come up.
  connection.on('ready', () => open || close());
  connection.connect().then(twin.subscribe).catch(fail);
  return {
    get open() {
      return open && twin.sourceIsOpen();
    },
    close,
  };
}
