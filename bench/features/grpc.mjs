import { once } from 'node:events';

const write = (message) => Buffer.from(JSON.stringify(message));
const method = (name, requestStream, responseStream) => ({
  path: `/shop.Users/${name}`,
  requestStream,
  responseStream,
  requestSerialize: write,
  responseSerialize: write,
  requestDeserialize: JSON.parse,
  responseDeserialize: JSON.parse,
});
const service = {
  Get: method('Get', false, false),
  List: method('List', false, true),
  Add: method('Add', true, false),
};

const user = { id: 7, name: 'Ada' };
const users = Array.from({ length: 1_000 }, (_, id) => ({ ...user, id }));

/** Gives the address. */
export async function serveGrpc(...interceptors) {
  const { Server, ServerCredentials } = await import('@grpc/grpc-js');
  const server = new Server({ interceptors });
  server.addService(service, {
    Get: ({ request }, answer) => answer(null, request),
    List(call) {
      for (const each of users) call.write(each);
      call.end();
    },
    Add: (call, answer) => call.resume().on('end', () => answer(null, user)),
  });
  return new Promise((resolve, reject) =>
    server.bindAsync('127.0.0.1:0', ServerCredentials.createInsecure(), (error, port) =>
      error ? reject(error) : resolve(`127.0.0.1:${port}`),
    ),
  );
}

async function connect(address, ...interceptors) {
  const { makeGenericClientConstructor, credentials } = await import('@grpc/grpc-js');
  return new (makeGenericClientConstructor(service, 'Users'))(address, credentials.createInsecure(), { interceptors });
}

const answerTo = (start) =>
  new Promise((resolve, reject) => start((error, answer) => (error ? reject(error) : resolve(answer))));
const get = (request) => (client) => answerTo((done) => client.Get(request, done));
const list = (client) => once(client.List(user).resume(), 'end');
const add = (client) =>
  answerTo((done) => {
    const call = client.Add(done);
    for (const each of users) call.write(each);
    call.end();
  });

const calling = (call, client) => () => call(client);

const clients = (call) => ({
  seawall: async ({ grpc }) => calling(call, await connect(grpc, (await import('seawall/grpc')).clientInterceptor())),
  bare: async ({ grpc }) => calling(call, await connect(grpc)),
});

/** The bare client runs in the server's process, and both contestants pay for it. */
const servers = (call) => ({
  async seawall() {
    const [{ serverInterceptor }, { bulkhead }] = [await import('seawall/grpc'), await import('seawall')];
    return calling(call, await connect(await serveGrpc(serverInterceptor(bulkhead({ maxConcurrent: 100 })))));
  },
  bare: async () => calling(call, await connect(await serveGrpc())),
});

const small = { calls: 4_000, width: 20 };
const stream = { calls: 10, items: users.length };

export const grpc = {
  'gRPC call': { ...small, atMost: 1.75, contestants: clients(get(user)) },
  'gRPC call with 1,000 records': { calls: 150, width: 4, atMost: 1.25, contestants: clients(get({ users })) },
  'gRPC message of a response stream': { ...stream, calls: 20, atMost: 1.4, contestants: clients(list) },
  // The first 256 kB of a stream, here all of it, are measured and copied for a retry.
  'gRPC message of a request stream': { ...stream, atMost: 1.75, contestants: clients(add) },
  'gRPC server, a call': { ...small, atMost: 1.3, contestants: servers(get(user)) },
  'gRPC server, a message of a stream': { ...stream, atMost: 1.25, contestants: servers(list) },
};
