let draw = () => {};
let due = false;

/** @param {() => void} callback */
export function onRedraw(callback) {
  draw = callback;
}

/** Draws the page again, once for all changes in the current task. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
