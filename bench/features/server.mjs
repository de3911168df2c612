// What the contestants call. It has a process of its own, so that its time is not counted.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { serveGrpc } from './grpc.mjs';

const user = { id: 7, name: 'Ada' };
const BODIES = {
  '/users/7': JSON.stringify(user),
  '/users': JSON.stringify(Array.from({ length: 10_000 }, (_, id) => ({ ...user, id }))),
  '/file': Buffer.alloc(16 * 1024 * 1024, 'seawall'),
};

async function sendEvents(response) {
  response.writeHead(200, { 'content-type': 'text/event-stream' });
  for (let id = 0; id < 1_000; id++) {
    response.write(`id: ${id}\ndata: ${BODIES['/users/7']}\n\n`);
    await nextTurn();
  }
  response.end();
}

const http = createServer((request, response) =>
  request
    .resume()
    .on('end', () => (request.url === '/events' ? sendEvents(response) : response.end(BODIES[request.url]))),
);
await once(http.listen(0, '127.0.0.1'), 'listening');

process.send({ http: `http://127.0.0.1:${http.address().port}`, grpc: await serveGrpc() });
process.on('disconnect', () => process.exit());
