"use strict";
{
  const dialog = document.getElementById("enlarged");
  const PATCH_ZOOM = 4;

  document.addEventListener("click", ({ target }) => {
    const chosen = target.closest("button.frame");
    if (!chosen || dialog.contains(target)) return dialog.close();
    const picture = chosen.querySelector("img");
    const zoom = chosen.classList.contains("patch") ? PATCH_ZOOM : 1;
    const copy = chosen.cloneNode(true);
    copy.style.width = `${Math.max(zoom * picture.naturalWidth, 2 * chosen.offsetWidth)}px`;
    // The pixels are what one came to see, so nothing lies over them but the boxes.
    copy.querySelector(".overlay")?.remove();
    dialog.querySelector("div").replaceChildren(copy);
    dialog.querySelector("p").textContent = picture.alt;
    dialog.showModal();
  });
}
