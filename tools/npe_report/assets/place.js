// Keeps the reader's place. The page grows as answers arrive, so a distance from its top would not
// do: a place is a panel's id, with that panel's distance from the top of the window.

let wantedPlace = null; // Until it is reached and nothing is loading, or the reader takes over.
let layoutWhenPlaced = null;

function wantPlace(place) {
  [wantedPlace, layoutWhenPlaced] = [place, null];
}

function rememberPlace() {
  const topOf = (node) => node.getBoundingClientRect().top;
  const passed = [...document.querySelectorAll(".panel, #op")].findLast(
    (node) => topOf(node) < innerHeight / 3,
  );
  const place =
    passed && scrollY > 0 ? { id: passed.id, top: topOf(passed) } : { id: "top", top: 0 };
  history.replaceState(wantedPlace ?? place, "");
}

function keepPlace(isLoading) {
  const header = document.querySelector("header");
  const coveredPixels = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
  document.documentElement.style.setProperty("--covered", `${coveredPixels}px`);
  const node = wantedPlace && byId(wantedPlace.id);
  if (node) {
    const { top } = node.getBoundingClientRect();
    const layout = `${Math.round(top + scrollY)} ${document.body.offsetHeight}`;
    const usualTop = coveredPixels + 8 + parseFloat(getComputedStyle(node).scrollMarginTop);
    if (layout !== layoutWhenPlaced) scrollBy(0, top - (wantedPlace.top ?? usualTop));
    layoutWhenPlaced = layout;
  }
  if (!isLoading) wantedPlace = null;
}

history.scrollRestoration = "manual";
wantPlace(history.state ?? ("op" in state ? { id: "op" } : null));
addEventListener("popstate", (event) => wantPlace(event.state));
addEventListener("scrollend", rememberPlace);
for (const type of ["wheel", "keydown", "pointerdown"]) {
  addEventListener(type, () => wantPlace(null), { capture: true, passive: true });
}
