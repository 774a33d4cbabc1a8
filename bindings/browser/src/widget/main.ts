import type { RenderProps } from "@anywidget/types";
import { Panel } from "../view/panel.js";
import { KernelSource, type Settings } from "./kernel-source.js";

function render({ model, el }: RenderProps<Settings>): () => void {
  const source = new KernelSource(model);
  const panel = new Panel(source, { name: model.get("name"), chart: model.get("chart") ?? false });
  Object.assign(panel.element.style, {
    height: `${model.get("height")}px`,
    border: "1px solid var(--border)",
    borderRadius: "8px",
    overflow: "hidden",
  });
  // Otherwise JupyterLab takes the keys for its own commands, and `d d` would delete the cell.
  panel.element.dataset.lmSuppressShortcuts = "true";
  // It would also cancel Enter in a field.
  panel.element.shadowRoot?.addEventListener("beforeinput", (event) => event.stopPropagation());
  el.append(panel.element);
  return () => {
    panel.close();
    source.close();
  };
}

export default { render };
