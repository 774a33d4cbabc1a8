// Pushes the first 20 rows of a sorted table to WebSocket clients, whenever they change.
import { once } from "node:events";
import { parseArgs } from "node:util";
import { openAsync, TicktableError } from "ticktable";
import { WebSocketServer } from "ws";

const TOP = [0, 20];
const MIN_INTERVAL_MS = 50;

const { values: options, positionals } = parseArgs({
  allowPositionals: true,
  options: { port: { type: "string", default: "8080" }, origin: { type: "string" } },
});
const [name = "prices"] = positionals;

console.error(`Opening the table ${name}, as soon as it exists.`);
const table = await openAsync(name, { readOnly: true });

function readTop() {
  const top = table.snapshot({ rows: TOP });
  try {
    return JSON.stringify({ version: top.version, rows: top });
  } finally {
    top.close();
  }
}

// The subscription comes first, so that no change falls between it and the first message.
const updates = table.subscribe({ rows: TOP, minIntervalMs: MIN_INTERVAL_MS });
let newest = readTop();

/** What each client was last sent, and whether that is still on its way. */
const clients = new Map();

/** Each message is the whole top, so a slow client skips to the newest and nothing piles up. */
function push(socket) {
  const client = clients.get(socket);
  if (client === undefined || client.isBusy || client.message === newest) return;
  Object.assign(client, { message: newest, isBusy: true });
  socket.send(newest, () => {
    client.isBusy = false;
    push(socket);
  });
}

const server = new WebSocketServer({
  host: "127.0.0.1",
  port: Number(options.port),
  maxPayload: 1024,
  // Otherwise any page that is open in a browser on this host could read the table.
  verifyClient: ({ origin }) => origin === undefined || origin === options.origin,
});
server.on("connection", (socket) => {
  clients.set(socket, {});
  socket.on("close", () => clients.delete(socket));
  socket.on("error", () => socket.terminate());
  push(socket);
});
await once(server, "listening");
console.log(`ws://127.0.0.1:${server.address().port}`);

for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => updates.close());
try {
  for await (const update of updates) {
    update.close();
    newest = readTop();
    for (const socket of clients.keys()) push(socket);
  }
} catch (error) {
  if (!(error instanceof TicktableError)) throw error;
  console.error(error.message);
  process.exitCode = 1;
} finally {
  for (const socket of clients.keys()) socket.close(1001, "the service is stopping");
  server.close();
}
