// Keeps each <div id="..." data-live="URL"> up to date, from the element with the same id at
// that address, until it comes back without data-live. data-every is the pause, in milliseconds.
// Only what differs is changed, so the focus, a selection and what is being typed all stay.
// Every page works without this file.

// Left as they are: an element marked data-frozen, and the tokens that differ in every reply.
const FROZEN = "[data-frozen], input[name=csrf_token], input[name=key]";
const IDENTITY = ["id", "name", "action", "href"];

const isElement = (node) => node.nodeType === Node.ELEMENT_NODE;
const alike = (a, b) =>
  a.nodeName === b.nodeName && (!isElement(a) || IDENTITY.every((name) => a.getAttribute(name) === b.getAttribute(name)));

// The first node from `start` on that can become `fresh`, short of one that is wanted later.
function counterpart(start, fresh) {
  for (let node = start; node; node = node.nextSibling) {
    if (alike(node, fresh)) return node;
    const id = isElement(node) && node.getAttribute("id");
    if (!isElement(fresh) || (id && fresh.ownerDocument.getElementById(id))) break;
  }
  return null;
}

function updateChildren(parent, freshParent) {
  let next = parent.firstChild;
  const dropUpTo = (end) => {
    while (next !== end) {
      const stale = next;
      next = next.nextSibling;
      stale.remove();
    }
  };
  for (const fresh of freshParent.childNodes) {
    const node = counterpart(next, fresh);
    if (node) {
      dropUpTo(node);
      update(node, fresh);
      next = node.nextSibling;
    } else {
      parent.insertBefore(document.importNode(fresh, true), next);
    }
  }
  dropUpTo(null);
}

function update(node, fresh) {
  if (!isElement(node)) {
    if (node.data !== fresh.data) node.data = fresh.data;
  } else if (!node.matches(FROZEN)) {
    for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
      const value = fresh.getAttribute(name);
      if (name === "open" || value === node.getAttribute(name)) continue; // the reader opens a <details>
      if (value === null) node.removeAttribute(name);
      else node.setAttribute(name, value);
    }
    updateChildren(node, fresh);
  }
}

function show(region, fresh) {
  const hadFocus = region.contains(document.activeElement);
  updateChildren(region, fresh);
  if (hadFocus && !region.contains(document.activeElement)) { // its control is gone
    region.tabIndex = -1;
    region.focus({ preventScroll: true });
  }
  const news = region.querySelector("[data-announce]")?.textContent;
  const announcer = document.getElementById("announcer");
  if (news && announcer && announcer.textContent !== news) announcer.textContent = news;
}

async function fetchRegion(region) {
  const options = { headers: { "Live-Update": "1" }, signal: AbortSignal.timeout(20000) };
  const response = await fetch(region.dataset.live, options);
  // The login has ended. A reload would send a refused form again.
  if (response.redirected) location.replace(location.pathname + location.search);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = page.getElementById(region.id);
  if (!fresh) throw new Error(`no #${region.id} in a reply with status ${response.status}`);
  return fresh;
}

const outOfDate = new Set();

async function follow(region) {
  let latest = region;
  while (latest.dataset.live) {
    await new Promise((wake) => setTimeout(wake, Number(latest.dataset.every ?? 1000)));
    if (document.hidden) continue;
    try {
      const fresh = await fetchRegion(region);
      outOfDate.delete(region);
      // Moving a button while it is pressed would lose the click.
      if (!region.querySelector(":is(a, button, summary):active")) show(region, (latest = fresh));
    } catch {
      outOfDate.add(region);
    }
    document.getElementById("offline").hidden = !outOfDate.size;
  }
}

document.querySelectorAll("[data-live]").forEach(follow);
