// Builds and updates elements. A string only ever becomes a text node or an
// attribute's value.

/**
 * @typedef {Node | string | false | undefined} Child
 * @typedef {Record<string, string | number | false | undefined>} Attributes
 */

/** @type {(element: Element, attributes: Attributes, children: Child[]) => Element} */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children) {
    if (child) element.append(child);
  }
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => Element} */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes an element's content equal to the given nodes. It touches only what
 * differs, so that an update takes away no selection, tooltip or focus.
 * @type {(parent: Element, ...children: Child[]) => void}
 */
export function show(parent, ...children) {
  const focused = parent.contains(document.activeElement) && document.activeElement?.id;
  patch(parent, html("div", {}, ...children));
  // The focus follows a row that has moved.
  if (focused && document.activeElement?.id !== focused) byId(focused)?.focus({ preventScroll: true });
}

/** @type {(parent: Node, model: Node) => void} */
function patch(parent, model) {
  const wanted = [...model.childNodes];
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
  wanted.forEach((next, i) => {
    const node = parent.childNodes[i];
    if (!node) parent.appendChild(next);
    else if (node.isEqualNode(next)) return;
    else if (node instanceof Element && next instanceof Element && node.tagName === next.tagName && node.id === next.id) {
      for (const name of node.getAttributeNames()) {
        if (!next.hasAttribute(name)) node.removeAttribute(name);
      }
      for (const { name, value } of next.attributes) node.setAttribute(name, value);
      patch(node, next);
    } else node.replaceWith(next);
  });
}
