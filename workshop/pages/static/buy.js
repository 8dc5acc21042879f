// Sends each press of Buy as a request of its own, and gives both presses of a double click one
// idempotency key. A plain form does neither: the browser drops one of two quick presses, and
// the page that answers the first has a new key.

const DOUBLE_CLICK_MS = 700;

const bench = document.getElementById("bench");
const bought = document.getElementById("bought");
let last = { at: -Infinity, choice: "" };

function say(text, tone) {
  bought.textContent = text;
  bought.className = `notice ${tone}`;
  bought.hidden = !text;
}

bench.addEventListener("submit", async (event) => {
  if (event.submitter?.hasAttribute("formaction")) return; // a switch, not Buy
  event.preventDefault();
  const { sku, card, key, lesson } = bench.elements;
  const choice = String(new URLSearchParams({ sku: sku.value, card: card.value, lesson: lesson?.value ?? "" }));
  const again = choice === last.choice && event.timeStamp - last.at < DOUBLE_CLICK_MS;
  last = { at: event.timeStamp, choice };
  if (!again) key.value = crypto.randomUUID();
  say(again ? "A double click: the same request was sent twice." : "", "warn");

  const address = `${location.pathname}?${choice}`; // it follows the newest order
  document.getElementById("watch").dataset.live = address;
  try {
    const body = new URLSearchParams(new FormData(bench));
    const reply = await fetch(bench.action, { method: "POST", body, redirect: "manual" });
    if (reply.type !== "opaqueredirect") say(`The shop answered ${reply.status}: ${(await reply.json()).detail}`, "bad");
  } catch {
    say("The shop did not answer.", "bad");
  }
  history.replaceState(null, "", address);
});
