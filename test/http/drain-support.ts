import { once } from 'node:events';
import type { AddressInfo, Server, Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { createRegistry } from '../../src/commands/index.js';
import { drain } from '../../src/http/server/index.js';
import { certify } from '../support/certificate.js';

export const credentials = certify();
export const trust = { ca: credentials.cert };

/** Listens on loopback. By default `stop` has no end to its grace, so a connection that is left open fails the test. */
export async function open(server: Server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  // Or Node would end a connection that `drain` had forgotten.
  if ('keepAliveTimeout' in server) server.keepAliveTimeout = 600_000;
  const stop = (graceMs = Infinity) => drain(server, { registry: createRegistry(), graceMs });
  onTestFinished(async () => void (await stop(0)));
  return { port: (server.address() as AddressInfo).port, host: '127.0.0.1', stop };
}

/** All that arrives until the connection closes. It rejects on a reset. */
export async function received(socket: Socket): Promise<string> {
  const chunks: Buffer[] = [];
  socket.on('data', (chunk) => chunks.push(chunk)).resume();
  await once(socket, 'close');
  return Buffer.concat(chunks).toString('latin1');
}

export const times = <T>(count: number, each: (index: number) => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, (_, index) => each(index)));
