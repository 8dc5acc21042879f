// Stripe's card field. The browser gives the card to Stripe, and the form gets only its id.
(() => {
  const form = document.getElementById("checkout");
  const field = document.getElementById("card-field");
  const problem = document.getElementById("card-problem");
  const pay = form.querySelector("button:not([formaction])");
  const cardId = form.elements.payment_method;

  function say(text) {
    problem.textContent = text ?? "";
    problem.hidden = !text;
  }

  if (!window.Stripe) {
    pay.disabled = true;
    return say("The card field could not be loaded from Stripe. Reload the page to try again.");
  }

  const stripe = Stripe(field.dataset.key);
  const { color, fontSize } = getComputedStyle(field); // the frame cannot see the page's theme
  const card = stripe.elements().create("card", { style: { base: { color, fontSize } } });
  card.mount(field);
  card.on("change", (event) => {
    cardId.value = "";
    say(event.error?.message);
  });

  form.addEventListener("submit", async (event) => {
    if (cardId.value || event.submitter?.hasAttribute("formaction")) return; // Update or Remove
    event.preventDefault();
    pay.disabled = true;
    const { paymentMethod, error } = await stripe
      .createPaymentMethod({ type: "card", card })
      .catch(() => ({ error: { message: "Stripe did not answer. Nothing was ordered, so try again." } }));
    pay.disabled = false;
    say(error?.message);
    if (error) return;
    cardId.value = paymentMethod.id;
    setTimeout(() => form.requestSubmit()); // a form ignores this while its submit event is running
  });

  // Stripe takes each id for one payment only, so a page that Back restores needs a new one.
  addEventListener("pageshow", () => (cardId.value = ""));
})();
