import type { TableInfo } from "../client/index.js";
import { oneLine } from "../view/cells.js";
import { element, setText } from "../view/dom.js";

const compact = new Intl.NumberFormat("en", { notation: "compact" });

export const linkTo = (table: string) => `#${new URLSearchParams({ table })}`;

export const SQL_LINK = "#sql";

export const brand = () =>
  element(
    "span",
    { className: "brand" },
    element("img", { src: "icon.svg", alt: "" }),
    "ticktable",
  );

/** The list of tables. On a phone it folds away behind a button. */
export class Sidebar {
  readonly element: HTMLElement;
  readonly #filter = element("input", {
    type: "search",
    placeholder: "Find a table",
    ariaLabel: "Find a table",
    oninput: () => this.#applyFilter(),
  });
  readonly #toggle = element(
    "button",
    { ariaExpanded: "false", onclick: () => this.#unfold(this.#toggle.ariaExpanded !== "true") },
    "Tables",
  );
  readonly #sql = element("a", { href: SQL_LINK, onclick: () => this.#unfold(false) }, "SQL");
  readonly #list = element("div", { className: "tables", onclick: () => this.#unfold(false) });
  readonly #note = element("span");
  #links = new Map<string, { link: HTMLAnchorElement; detail: HTMLElement }>();

  constructor() {
    const notices = element("a", { href: "NOTICES.txt" }, "Licences");
    this.element = element(
      "nav",
      { ariaLabel: "Tables" },
      element("header", {}, brand(), this.#sql, this.#toggle),
      element(
        "div",
        { className: "fold" },
        this.#filter,
        this.#list,
        element("footer", {}, this.#note, notices),
      ),
    );
  }

  /** `current` is the table that is shown, if one is. */
  show(tables: readonly TableInfo[], current: string | undefined, note: string): void {
    const before = [...this.#links.keys()];
    // Links that stay are left in place, or the keyboard would lose its place among them.
    if (JSON.stringify(before) !== JSON.stringify(tables.map(({ name }) => name))) {
      this.#links = new Map(tables.map(({ name }) => [name, this.#links.get(name) ?? entry(name)]));
      const focused = document.activeElement;
      this.#list.replaceChildren(...[...this.#links.values()].map(({ link }) => link));
      if (focused instanceof HTMLAnchorElement) focused.focus();
      this.#applyFilter();
    }
    for (const table of tables) {
      const { link, detail } = this.#links.get(table.name) ?? entry(table.name);
      link.ariaCurrent = table.name === current ? "page" : null;
      const error = table.view?.error;
      detail.className = error ? "problem" : "";
      setText(detail, `${kindOf(table)} · ${error ? "failed" : compact.format(table.rows)}`);
    }
    this.#sql.ariaCurrent = location.hash === SQL_LINK ? "page" : null;
    setText(this.#note, note);
  }

  #unfold(open: boolean): void {
    this.#toggle.ariaExpanded = String(open);
  }

  #applyFilter(): void {
    const wanted = this.#filter.value.trim().toLowerCase();
    for (const [name, { link }] of this.#links) link.hidden = !name.toLowerCase().includes(wanted);
  }
}

function entry(name: string) {
  const detail = element("small");
  const label = element("span", {}, oneLine(name));
  return { detail, link: element("a", { href: linkTo(name), title: name }, label, detail) };
}

function kindOf({ key, orderBy, view }: TableInfo): string {
  if (view) return "view";
  if (orderBy.length > 0) return "sorted";
  return key.length > 0 ? "keyed" : "append";
}
