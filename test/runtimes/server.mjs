// The other end of the checks in portable.mjs.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

export async function startServer() {
  const requests = new Map();
  const live = createServer(async (request, response) => {
    const count = (requests.get(request.url) ?? 0) + 1;
    requests.set(request.url, count);
    if (request.url === '/traces.jsonl') response.end(readFileSync(new URL('../polly/traces.jsonl', import.meta.url)));
    else if (request.url === '/stall')
      response.writeHead(200, { 'content-type': 'application/octet-stream' }).write('a beginning');
    else if (request.url.startsWith('/flaky/'))
      response.writeHead(count === 1 ? 503 : 200).end(`${count} ${await text(request)}`);
    else response.writeHead(200, { 'content-type': 'text/html' }).end('<!doctype html>');
  });
  const dead = createServer();
  const urls = { server: await listen(live), deadServer: await listen(dead) };
  dead.close();
  return { urls, close: () => live.close().closeAllConnections() };
}
