// Ticking runs in a table, to compare them.
"use strict";

{
  const boxes = () => [...document.querySelectorAll("input[form=chosen]")];

  function recount() {
    const count = boxes().filter((box) => box.checked).length;
    const button = document.querySelector("#chosen button");
    const all = document.getElementById("choose-all");
    if (!button) return;
    button.disabled = !count;
    button.textContent = count ? `Compare ${count} selected` : "Compare selected";
    if (!all) return;
    all.checked = count === boxes().length;
    all.indeterminate = count > 0 && !all.checked;
  }

  document.addEventListener("change", ({ target }) => {
    if (target.id === "choose-all") for (const box of boxes()) box.checked = target.checked;
    recount();
  });
  document.addEventListener("htmx:afterSettle", recount);
  addEventListener("pageshow", recount);
}
