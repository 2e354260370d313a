// Keeps a page current. Nodes are changed in place, so focus, scroll and typed text stay.

const address = document.body.dataset.live;
/** @type {EventSource | undefined} */
let signals;
let loading = false;
let stale = false;

/**
 * Nodes with one key stand for one thing, so a focused button never becomes another goal's.
 * @param {Node} node
 * @returns {string}
 */
function key(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-key")}` : node.nodeName;
}

/**
 * Makes `old` look like `fresh`.
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const unused = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const at = unused.findIndex((node) => key(node) === key(child));
    if (at < 0) return child;
    const [kept] = unused.splice(at, 1);
    patch(kept, child);
    return kept;
  });
  unused.forEach((node) => node.remove());
  children.forEach((child, at) => {
    if (old.childNodes[at] !== child) old.insertBefore(child, old.childNodes[at] ?? null);
  });
}

/** @param {string} problem Empty if there is none. */
function report(problem) {
  const status = document.getElementById("status");
  if (status && status.textContent !== problem) status.textContent = problem;
}

async function load() {
  const reply = await fetch(location.href);
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (!reply.ok) {
    const problem = page.getElementById("problem")?.textContent ?? reply.statusText;
    return report(document.getElementById("problem") ? "" : `Not up to date. ${problem}`);
  }
  const focused = document.activeElement;
  document.title = page.title;
  patch(document.body, page.body);
  // A node loses the focus when it moves.
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

async function refresh() {
  stale = true;
  if (loading) return;
  loading = true;
  while (stale) {
    stale = false;
    await load().catch(() => report("Not up to date. The daemon is not answering."));
  }
  loading = false;
}

// A browser has few connections for each host, so a hidden tab gives its own up.
function listen() {
  signals?.close();
  if (!address || document.hidden) return;
  signals = new EventSource(address);
  signals.onmessage = refresh;
  signals.onerror = () => {
    signals?.close();
    setTimeout(() => refresh().then(listen), 1000);
  };
}

document.addEventListener("visibilitychange", listen);
listen();
