// Views describe elements with h, and patch makes the document match. Elements
// stay in place, which keeps focus, selection and scrolling through live updates.
// A string only ever becomes a text node or an attribute's value.

/**
 * @typedef {Tag | string | number | false | null | undefined} Leaf
 * @typedef {Leaf | (Leaf | (Leaf | Leaf[])[])[]} Content
 * @typedef {{
 *   key?: string | number, class?: string, value?: string, vars?: Record<string, string | number>,
 *   on?: {[Type in keyof HTMLElementEventMap]?: (event: HTMLElementEventMap[Type]) => void},
 *   [attribute: string]: unknown,
 * }} Props
 */

export class Tag {
  /** @param {string} selector @param {Props} props @param {(Tag | string)[]} children */
  constructor(selector, props, children) {
    this.selector = selector;
    this.props = props;
    this.children = children;
  }
}

/**
 * @param {string} selector a name and classes, such as "a.tile.wide"
 * @param {Props | Content} [first]
 * @param {...Content} rest
 */
export function h(selector, first, ...rest) {
  if (first && typeof first === "object" && !(first instanceof Tag) && !Array.isArray(first)) {
    return new Tag(selector, first, flatten(rest));
  }
  return new Tag(selector, {}, flatten([first, ...rest]));
}

/** @param {Content[]} content @returns {(Tag | string)[]} */
function flatten(content) {
  return content.flat(3).flatMap((leaf) => {
    if (leaf instanceof Tag) return /** @type {(Tag | string)[]} */ ([leaf]);
    return leaf || leaf === 0 ? [escapeInvisible(String(leaf))] : [];
  });
}

const deceptive = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes the characters with which a name could hide or reorder text. @param {string} text */
function escapeInvisible(text) {
  return text.replace(deceptive, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();

/** @param {Element} root @param {Content} content */
export function patch(root, content) {
  const focused = document.activeElement;
  const candidates = [focused, focused?.closest("section"), focused?.closest("main")];
  patchChildren(root, flatten([content]));
  // An element that changed places has lost the focus. One that is gone passes it to what was around it.
  const next = candidates.find((element) => element?.isConnected);
  if (next instanceof HTMLElement && next !== document.activeElement) {
    if (next !== focused) next.tabIndex = -1;
    next.focus({ preventScroll: true });
  }
}

/** @param {Element} parent @param {(Tag | string)[]} children */
function patchChildren(parent, children) {
  const wanted = keyed(children);
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, parent);
    if (child instanceof Tag) patchElement(/** @type {HTMLElement} */ (node), child);
    else if (node.nodeValue !== child) node.nodeValue = child;
    drawn.set(node, { key, props: child instanceof Tag ? child.props : {} });
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Identifies a child by its selector, key and position among equal ones. @param {(Tag | string)[]} children */
function keyed(children) {
  /** @type {Map<string, number>} */
  const seen = new Map();
  return new Map(
    children.map((child) => {
      const kind = child instanceof Tag ? `${child.selector} ${child.props.key ?? ""}` : "";
      seen.set(kind, (seen.get(kind) ?? 0) + 1);
      return [`${seen.get(kind)} ${kind}`, child];
    }),
  );
}

/** @param {Tag | string} child @param {Element} parent */
function create(child, parent) {
  if (!(child instanceof Tag)) return document.createTextNode(child);
  const [name = ""] = child.selector.split(".");
  return document.createElementNS(name === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, name);
}

/** @param {Event} event */
function dispatch(event) {
  const handlers = drawn.get(/** @type {Node} */ (event.currentTarget))?.props.on;
  /** @type {Record<string, (event: Event) => void> | undefined} */ (handlers)?.[event.type]?.(event);
}

/** @param {HTMLElement} element @param {Tag} tag */
function patchElement(element, { selector, props, children }) {
  const before = drawn.get(element)?.props ?? {};
  const { key: _, on = {}, vars = {}, value, ...attributes } = props;
  attributes.class = [...selector.split(".").slice(1), props.class ?? ""].join(" ").trim() || undefined;
  for (const name of new Set([...Object.keys(before), ...Object.keys(attributes)])) {
    setAttribute(element, name, attributes[name]);
  }
  for (const type of Object.keys(on)) element.addEventListener(type, dispatch);
  // The content security policy forbids a style attribute, but not this.
  for (const [name, setting] of Object.entries(vars)) element.style.setProperty(`--${name}`, String(setting));
  // Keep what the user is typing, unless the view has changed the value.
  const field = /** @type {HTMLInputElement} */ (element);
  if (value !== undefined && value !== before.value && value !== field.value) field.value = value;
  patchChildren(element, children);
}

/** @param {Element} element @param {string} name @param {unknown} setting */
function setAttribute(element, name, setting) {
  if (setting === undefined || setting === false) return element.removeAttribute(name);
  const text = setting === true ? "" : String(setting);
  if (element.getAttribute(name) !== text) element.setAttribute(name, text);
}
