// The console: signs in, keeps the list of tables fresh, and shows the one that the address names,
// or else the SQL box.

import { Client, type Listing, TicktableError } from "../client/index.js";
import { element, messageOf } from "../view/dom.js";
import { Panel } from "../view/panel.js";
import { loginForm } from "./login.js";
import { ServerSource } from "./server-source.js";
import { linkTo, Sidebar, SQL_LINK } from "./sidebar.js";
import { SqlBox } from "./sql-box.js";

const LIST_EVERY_MILLISECONDS = 1000;
const TOKEN_ITEM = "ticktable.token";

const sidebar = new Sidebar();
const main = element("main");
const login = loginForm(signIn);
// A statement may have made a table or a view.
const sqlBox = new SqlBox((text, signal) =>
  client.sql(text, { signal }).finally(() => void refresh()),
);
let client = connect(sessionStorage.getItem(TOKEN_ITEM));
let listing: Listing | undefined;
let problem = "";
let shown: { name: string; source: ServerSource; panel: Panel } | undefined;

function connect(token: string | null): Client {
  return new Client(new URL(".", location.href), { token: token ?? undefined });
}

async function signIn(token: string): Promise<void> {
  const candidate = connect(token);
  listing = await candidate.list();
  client = candidate;
  sessionStorage.setItem(TOKEN_ITEM, token);
  login.reset();
  login.remove();
  problem = "";
  render();
}

function addressedTable(): string | null {
  return new URLSearchParams(location.hash.slice(1)).get("table");
}

/** A token in the address is taken out of it, so that it stays out of the history. */
function takeToken(): void {
  const token = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (token === null) return;
  const table = addressedTable();
  history.replaceState(null, "", table === null ? "#" : linkTo(table));
  sessionStorage.setItem(TOKEN_ITEM, token);
  client = connect(token);
  closeTable();
  login.remove();
}

function closeTable(): void {
  shown?.panel.close();
  shown = undefined;
}

function render(): void {
  if (login.isConnected) return;
  if (!main.isConnected) document.body.replaceChildren(sidebar.element, main);
  const tables = listing?.tables ?? [];
  const wantsSql = location.hash === SQL_LINK;
  const name = wantsSql ? undefined : (addressedTable() ?? tables[0]?.name);
  if (name !== shown?.name) closeTable();
  if (name !== undefined) showTable(name);
  else if (wantsSql) showSqlBox();
  else {
    const hint = "No tables yet. One appears here as soon as it is created.";
    main.replaceChildren(element("p", {}, problem || hint));
  }
  sidebar.show(tables, name, problem ? "Offline" : listing?.readOnly ? "Read-only" : location.host);
}

function showTable(name: string): void {
  const described = () => listing?.tables.find((table) => table.name === name);
  if (!shown) {
    const canEdit = () => listing?.readOnly === false && described()?.view === null;
    const source = new ServerSource(client, name, canEdit);
    shown = { name, source, panel: new Panel(source, { name, chart: innerHeight >= 600 }) };
    main.replaceChildren(shown.panel.element);
    history.replaceState(null, "", linkTo(name));
    document.title = `${name} · ticktable`;
  }
  const table = described();
  if (table) shown.panel.describe(table);
}

function showSqlBox(): void {
  if (sqlBox.element.isConnected) return;
  main.replaceChildren(sqlBox.element);
  sqlBox.focus();
  document.title = "SQL · ticktable";
}

async function refresh(): Promise<void> {
  const asked = client;
  try {
    listing = await asked.list();
    problem = "";
  } catch (error) {
    problem = messageOf(error);
    shown?.source.reconnect(problem);
    if (error instanceof TicktableError && error.code === "Unauthenticated" && asked === client) {
      closeTable();
      document.body.replaceChildren(login);
    }
  }
  render();
}

async function keepFresh(): Promise<void> {
  if (!login.isConnected && !(document.hidden && listing)) await refresh();
  setTimeout(keepFresh, LIST_EVERY_MILLISECONDS);
}

addEventListener("hashchange", () => {
  takeToken();
  render();
});
takeToken();
void keepFresh();
