// Asks of a dashboard what its page does while it shows one command. It is a process of its own, as a browser is.
const [url] = process.argv.slice(2);
process.on('disconnect', () => process.exit());
const ask = async (path) => (await fetch(`${url}/api/${path}`)).json();
await ask('overview?first');
process.send('ready');
setInterval(() => Promise.all([ask('overview'), ask('command?name=work')]).catch(() => process.exit()), 1_000);
