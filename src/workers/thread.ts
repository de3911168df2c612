// What every worker thread runs. The build embeds it as text, so that it is found from any bundle or module format.

import { pack, type Reply, type Task } from './protocol.js';

export default async function run({ url, exportName, args }: Task): Promise<Reply> {
  try {
    const module = await import(url);
    // A CommonJS module's exports may all be under `default`.
    const work = [module[exportName], module.default?.[exportName]].find((each) => typeof each === 'function');
    if (!work)
      throw new TypeError(
        `inWorker: ${url} exports no function "${exportName}"; it has: ${Object.keys(module).join(', ') || 'nothing'}`,
      );
    return { value: await work(...args) };
  } catch (error) {
    return { thrown: pack(error) };
  }
}
