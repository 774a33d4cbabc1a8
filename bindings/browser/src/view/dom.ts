/** A new element. Strings among its children become text, never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<Omit<HTMLElementTagNameMap[Tag], "innerHTML" | "outerHTML">> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(label: string, onclick: () => void): HTMLButtonElement {
  return element("button", { type: "button", onclick }, label);
}

/** Leaves equal text alone, so that a selection in it lasts and a live region stays quiet. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

export const clamp = (value: number, low: number, high: number) =>
  Math.max(low, Math.min(value, high));

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);

export const countRows = (count: number) =>
  `${count.toLocaleString("en")} ${count === 1 ? "row" : "rows"}`;
