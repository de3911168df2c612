// Runs the soak in a process of its own, which must then exit by itself. Its arguments: [calls] [--seed 1].
import { fork } from 'node:child_process';
import { once } from 'node:events';

const MAX_MS = 30 * 60_000;
const EXIT_MS = 5_000;

const child = fork(new URL('./soak.mjs', import.meta.url), process.argv.slice(2), { execArgv: ['--expose-gc'] });
const giveUp = (why) => () => {
  console.error(`FAILED: ${why}`);
  child.kill();
};
let timer = setTimeout(giveUp('the soak did not finish in 30 minutes'), MAX_MS);
child.once('disconnect', () => {
  clearTimeout(timer);
  timer = setTimeout(giveUp('the process did not exit by itself'), EXIT_MS);
});
const [code] = await once(child, 'exit');
clearTimeout(timer);
if (code === 0) console.log('The process exited by itself.');
process.exit(code ?? 1);
