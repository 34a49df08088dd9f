// The whole page is a function of the address and of what the node has answered.
// Whatever changes either calls redraw.

import { patch } from "./core/dom.js";
import { withQueries } from "./core/live.js";
import { onRedraw, redraw } from "./core/redraw.js";
import { here } from "./core/route.js";
import { listenForKeys } from "./shell/keys.js";
import { page } from "./shell/page.js";

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
let place = here().place;

onRedraw(() => {
  patch(root, withQueries(page));
  const heading = root.querySelector("h1");
  document.title = heading?.textContent ? `${heading.textContent} · Shardwarden` : "Shardwarden";
  if (place !== here().place) {
    // As after a page load: start at the top, and let a screen reader say where.
    place = here().place;
    scrollTo(0, 0);
    heading?.focus({ preventScroll: true });
  }
});

addEventListener("hashchange", redraw);
listenForKeys();
redraw();
