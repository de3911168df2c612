// Runs the portable checks on whatever runs this file. The argument is the servers' addresses, as JSON.
import process from 'node:process';
import { run } from './portable.mjs';

const { checks, failures } = await run(JSON.parse(process.argv[2]));
console.log([...failures, `${checks - failures.length} of ${checks} checks passed`].join('\n'));
process.exitCode = failures.length > 0 ? 1 : 0;
