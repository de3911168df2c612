// Asks of a dashboard what its page does while it shows one command. It is a process of its own, as a browser is.
const [url] = process.argv.slice(2);
process.on('disconnect', () => process.exit());
const { body } = await fetch(`${url}/api/stream`);
process.send('ready');
try {
  for await (const _ of body) await (await fetch(`${url}/api/command?name=work`)).json();
} finally {
  process.exit();
}
