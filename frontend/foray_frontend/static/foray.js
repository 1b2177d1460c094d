// What every page shares: live regions, dialogs, menus and the display of failed requests.
"use strict";

const toast = document.getElementById("toast");
const LOST = "The server is not answering. This page will catch up when it does.";
let toastTimer;

function say(message, { lasting = false } = {}) {
  toast.textContent = message;
  clearTimeout(toastTimer);
  if (message && !lasting) toastTimer = setTimeout(() => say(""), 8000);
}
// A notice with an Undo button stays until it is clicked.
if (!toast.querySelector("button")) say(toast.textContent);

// A morph patches the page in place. It must leave alone whatever the reader has changed.
const kept = (node) => node instanceof Element && node.matches("[data-keep], dialog[open]");
const typed = (name, node) =>
  (node.matches("input, textarea") ? ["value", "checked"] : ["selected"]).includes(name) &&
  node.closest("[data-live], [data-typed]");
Object.assign(Idiomorph.defaults.callbacks, {
  beforeNodeMorphed: (old, fresh) => !(kept(old) && old.id === fresh.id),
  beforeAttributeUpdated: (name, node) => name !== "open" && !typed(name, node),
});

document.addEventListener("htmx:beforeRequest", (event) => {
  const source = event.detail.elt;
  if (document.hidden && source.matches("[data-live]")) event.preventDefault();
  for (const stale of source.querySelectorAll("[data-refusal]")) stale.remove();
});

document.addEventListener("htmx:beforeSwap", (event) => {
  // A form that comes back with its errors marked is content, though its status says 422.
  const { xhr } = event.detail;
  if (xhr.status === 422 && xhr.getResponseHeader("Content-Type")?.startsWith("text/html")) {
    event.detail.shouldSwap = true;
    event.detail.isError = false;
  }
  if (toast.textContent === LOST) say("");
});

document.addEventListener("htmx:sendError", () => say(LOST, { lasting: true }));

let leaving = false;
document.addEventListener("htmx:beforeOnLoad", ({ detail: { xhr } }) => {
  leaving ||= xhr.getAllResponseHeaders().toLowerCase().includes("hx-redirect:");
});
addEventListener("pageshow", () => (leaving = false));

document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  // The session has ended or the thing was deleted, and the full page says which.
  if (elt.matches("[data-live]") && [401, 404].includes(xhr.status)) {
    // If this page is doing the deleting, a reload would cut off its way to the next.
    if (!leaving && !document.querySelector("[hx-post].htmx-request")) location.reload();
    return;
  }
  const isText = xhr.getResponseHeader("Content-Type")?.startsWith("text/plain");
  const message = (isText && xhr.responseText) || `The server answered ${xhr.status}.`;
  if (elt.matches("dialog form")) refuse(elt, message);
  else say(message);
});

// The server writes "field: cause", so the cause can stand beside that field.
// A question's box stays hidden until the server asks it.
function refuse(form, message) {
  const [, name, cause] = message.match(/^(\w+)[^: ]*: (.*)/s) ?? [];
  const control = name && form.elements.namedItem(name);
  const field = control instanceof Element && control.closest(".field");
  const note = Object.assign(document.createElement("p"), { className: "error", role: "alert" });
  note.textContent = field ? cause : message;
  note.dataset.refusal = "";
  if (!field) return form.lastElementChild.before(note);
  if ("question" in field.dataset) {
    note.className = "note warning";
    note.textContent = `${cause[0].toUpperCase()}${cause.slice(1)}.`;
    field.hidden = false;
    field.prepend(note);
  } else field.append(note);
  control.focus();
}

// An answer holds only for the request that raised the question.
document.addEventListener("input", ({ target }) => {
  const question = target.form?.querySelector("[data-question]");
  if (!question || question.contains(target)) return;
  question.hidden = true;
  question.querySelector("input").checked = false;
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu === except;
}

document.addEventListener("click", ({ target }) => {
  closeMenus(target.closest("a, button") ? null : target.closest("details.menu"));
  const opener = target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
  if (target.closest("[data-closes]")) target.closest("dialog").close();
  if (target === toast) say("");
});

// A dialog that is fetched anew each time must not show its last content while it waits.
document.addEventListener("close", ({ target }) => "fleeting" in target.dataset && target.replaceChildren(), true);

document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  document.activeElement.closest("details.menu[open]")?.querySelector("summary").focus();
  closeMenus(null);
});
