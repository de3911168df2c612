// Load over connections that are kept alive. autocannon takes longer to send a request than these servers to answer
// it, and connects anew for each round.
import { once } from 'node:events';
import { connect } from 'node:net';

const CLIENTS = 250;
const REQUESTS = Array.from({ length: CLIENTS }, (_, index) =>
  Buffer.from(`GET / HTTP/1.1\r\nhost: localhost\r\naccept: */*\r\nx-client: 203.0.113.${index}\r\n\r\n`),
);
const HEAD = /^HTTP\/1\.1 (\d+).*?\r\ncontent-length: (\d+).*?\r\n\r\n/is;

/** Gives a function that sends so many requests, one at a time on each connection, and counts the answers by status. */
export async function connectAll(port, count) {
  const sockets = Array.from({ length: count }, () => connect({ port, host: '127.0.0.1', noDelay: true }).unref());
  await Promise.all(sockets.map((socket) => once(socket.setEncoding('latin1'), 'connect')));
  let sent = 0;
  return async (amount) => {
    const statuses = {};
    let left = amount;
    const work = (socket) =>
      new Promise((resolve) => {
        let text = '';
        const next = () =>
          left > 0 ? socket.write(REQUESTS[(sent + left--) % CLIENTS]) : resolve(socket.off('data', read));
        function read(chunk) {
          text += chunk;
          const [head, status, length] = HEAD.exec(text) ?? [];
          if (!head || text.length < head.length + Number(length)) return;
          text = '';
          statuses[status] = (statuses[status] ?? 0) + 1;
          next();
        }
        socket.on('data', read);
        next();
      });
    await Promise.all(sockets.map(work));
    sent += amount;
    return statuses;
  };
}
