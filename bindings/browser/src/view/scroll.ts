import { clamp } from "./dom.js";

export const ROW_PIXELS = 28;
const HEADER_PIXELS = 46;

/**
 * Which rows are on screen.
 *
 * Browsers cap an element's height, so in a long table a pixel of the scroll bar stands for many
 * rows. The position is therefore kept here: a wheel or a finger still moves by rows, and the view
 * stays put while the table grows.
 */
export class Scroll {
  /** The position at the top edge, with the fraction of that row that is hidden. */
  top = 0;
  /** Whether the view keeps to the end of the table. */
  following = false;
  #rows = 0;
  #knownScrollTop = 0;

  constructor(
    private readonly element: HTMLElement,
    private readonly onMove: () => void,
  ) {
    element.addEventListener("scroll", () => this.#readBar());
    element.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    let fingerY = 0;
    element.addEventListener("pointerdown", (event) => {
      fingerY = event.clientY;
    });
    element.addEventListener("pointermove", (event) => {
      if (event.pointerType !== "touch" || !this.#compressed) return;
      this.moveTo(this.top + (fingerY - event.clientY) / ROW_PIXELS);
      fingerY = event.clientY;
    });
  }

  /** How many rows fit, with a fraction. */
  get page(): number {
    return Math.max(1, (this.element.clientHeight - HEADER_PIXELS) / ROW_PIXELS);
  }

  /** Follows a change in the size of the table or of the element. */
  fit(rows: number): void {
    this.#rows = rows;
    this.top = this.following ? this.#lastTop : Math.min(this.top, this.#lastTop);
  }

  /** Going to the very end starts to follow it. */
  moveTo(top: number): void {
    this.top = clamp(top, 0, this.#lastTop);
    this.following = this.#lastTop > 0 && top >= this.#lastTop;
    this.onMove();
  }

  reveal(row: number): void {
    const top = clamp(this.top, row + 1 - this.page, row);
    if (top !== this.top) this.moveTo(top);
  }

  /** Puts the scroll bar where the view is. */
  writeBar(): void {
    this.#readBar();
    this.element.style.touchAction = this.#compressed ? "pan-x pinch-zoom" : "";
    const scrollTop = (this.top / this.#lastTop || 0) * this.#barPixels;
    if (Math.abs(scrollTop - this.element.scrollTop) >= 1) this.element.scrollTop = scrollTop;
    this.#knownScrollTop = this.element.scrollTop;
  }

  get #lastTop(): number {
    return Math.max(0, this.#rows - this.page);
  }

  get #barPixels(): number {
    return this.element.scrollHeight - this.element.clientHeight;
  }

  get #compressed(): boolean {
    return this.#lastTop * ROW_PIXELS > this.#barPixels + this.element.clientHeight;
  }

  #readBar(): void {
    const { scrollTop } = this.element;
    const end = this.#barPixels;
    // A table that shrinks pushes the bar back by itself.
    const moved = Math.abs(scrollTop - Math.min(this.#knownScrollTop, end)) >= 1;
    if (!moved) return;
    this.#knownScrollTop = scrollTop;
    this.moveTo(scrollTop >= end - 1 ? this.#lastTop : (scrollTop / end) * this.#lastTop);
  }

  #wheel(event: WheelEvent): void {
    if (!this.#compressed || event.ctrlKey || event.shiftKey) return;
    // At either end the wheel goes on to scroll the page around the grid.
    if (this.top === (event.deltaY < 0 ? 0 : this.#lastTop)) return;
    event.preventDefault();
    const pixels = [1, ROW_PIXELS, this.page * ROW_PIXELS][event.deltaMode] ?? 1;
    this.element.scrollLeft += event.deltaX * pixels;
    this.moveTo(this.top + (event.deltaY * pixels) / ROW_PIXELS);
  }
}
