// Sending a form loads a new page, which forgets the focus, the scroll position and what was
// typed into other forms. This file carries them over. Every page works without it.

// A <form data-stay> leads back to the same page: return to the same place on it.
function returnToPlace() {
  const place = JSON.parse(sessionStorage.getItem("place"));
  sessionStorage.removeItem("place");
  const control = place && document.getElementById(place.id);
  if (!control || document.getElementById("problem")) return;
  control.focus({ preventScroll: true });
  scrollBy(0, control.getBoundingClientRect().top - place.top);
}

function rememberPlace({ target: form, submitter, defaultPrevented }) {
  if (defaultPrevented || !form.matches("[data-stay]")) return;
  // Enter in a field leaves the focus there. Safari gives none to a button that is clicked.
  const control = [...form.elements].find((each) => each === document.activeElement) ?? submitter;
  const place = control && { id: control.id, top: control.getBoundingClientRect().top };
  sessionStorage.setItem("place", JSON.stringify(place));
}

// An <input data-keep> keeps what was typed or chosen, until its own form is sent or the shop
// gives it another value.
function keep(input) {
  const name = input.type === "radio" ? `chosen ${input.name}` : `typed ${input.id} over ${input.defaultValue}`;
  const typed = sessionStorage.getItem(name);
  if (input.type !== "radio") input.value = typed ?? input.value;
  else if (input.value === typed) input.checked = true;
  input.addEventListener("input", () => sessionStorage.setItem(name, input.value));
  input.form.addEventListener("submit", (event) => {
    if (!event.defaultPrevented) sessionStorage.removeItem(name);
  });
}

document.querySelectorAll("[data-keep]").forEach(keep);
addEventListener("submit", rememberPlace);
addEventListener("pageshow", returnToPlace);
