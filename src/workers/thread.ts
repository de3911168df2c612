// What every worker thread runs. The build embeds it as text, so that it is an ES module in either format.

import { claim, pack, type Reply, type Task } from './protocol.js';

export default async function run({ url, exportName, args, claimed }: Task): Promise<Reply> {
  try {
    const module = await import(url);
    // A CommonJS module's exports may all be under `default`.
    const work = [module[exportName], module.default?.[exportName]].find((each) => typeof each === 'function');
    if (!work)
      throw new TypeError(
        `inWorker: ${url} exports no function "${exportName}"; it has: ${Object.keys(module).join(', ') || 'nothing'}`,
      );
    return { value: claim(claimed) ? await work(...args) : undefined };
  } catch (error) {
    return { thrown: pack(error) };
  }
}
