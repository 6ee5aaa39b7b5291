// What the timeline and the pipeline share: a span of time that zooms and pans, and its axis.
//
// A scale has the `key` of its span in the state, its `length`, the `least` that it shows, and
// perhaps a `focus` to zoom round.

const TRACK_WIDTH = 1000;
const LEAST_DRAG_PIXELS = 6;

function shownSpan({ key, length }) {
  const [first, last] = stateNumbers(key);
  return first < last && last <= Math.ceil(length) ? [first, last] : [0, length];
}

// As the state holds it.
function spanText({ length, least }, first, last) {
  const shown = Math.round(Math.min(length, Math.max(least, last - first)));
  const start = Math.round(clamp((first + last - shown) / 2, 0, length - shown));
  return shown < Math.floor(length) ? `${start}-${start + shown}` : null;
}

const zoomTo = (scale, first, last) => go({ [scale.key]: spanText(scale, first, last) });

function zoomBy(scale, factor) {
  const [first, last] = shownSpan(scale);
  const middle = first <= scale.focus && scale.focus < last ? scale.focus : (first + last) / 2;
  const half = (last - first) / factor / 2;
  zoomTo(scale, middle - half, middle + half);
}

function panBy(scale, share) {
  const [first, last] = shownSpan(scale);
  zoomTo(scale, first + share * (last - first), last + share * (last - first));
}

// The span, moved if need be so that it holds this time.
function spanShowing(scale, time) {
  const [first, last] = shownSpan(scale);
  const half = (last - first) / 2;
  return first <= time && time < last
    ? state[scale.key]
    : spanText(scale, time - half, time + half);
}

const zoomButtons = (scaleNow, wholeText) =>
  html(
    "span",
    { class: "buttons" },
    button("Zoom in", () => zoomBy(scaleNow(), 4)),
    button("Zoom out", () => zoomBy(scaleNow(), 1 / 4)),
    button("Earlier", () => panBy(scaleNow(), -0.5)),
    button("Later", () => panBy(scaleNow(), 0.5)),
    button(wholeText, () => go({ [scaleNow().key]: null })),
  );

// `keys` are a view's own. Shift with an arrow pans.
function onTrackKey(event, scale, keys) {
  const pan = event.shiftKey && { ArrowLeft: -0.5, ArrowRight: 0.5 }[event.key];
  const act = pan
    ? () => panBy(scale, pan)
    : {
        "+": () => zoomBy(scale, 4),
        "-": () => zoomBy(scale, 1 / 4),
        0: () => go({ [scale.key]: null }),
        ...keys,
      }[event.key];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target !== event.currentTarget) return;
  event.preventDefault();
  act();
}

// The left edge and the width of some time, as shares of the span that is shown.
function extent([first, last], start, end) {
  const [left, right] = [start, end].map((time) => clamp((time - first) / (last - first), 0, 1));
  return [left, right - left];
}

const trackExtent = (...times) => extent(...times).map((share) => TRACK_WIDTH * share);

function extentStyle(span, start, end) {
  const [left, width] = extent(span, start, end);
  return `left:${100 * left}%;width:${100 * width}%`;
}

const namedRow = (name, content, more = {}) =>
  html("div", { class: "lane", ...more }, html("span", {}, name), content);

function timeAxis([first, last], unit, perUnit = 1) {
  const power = 10 ** Math.floor(Math.log10(Math.max(1, (last - first) / 4)));
  const step = [1, 2, 5, 10]
    .map((factor) => factor * power)
    .find((one) => (last - first) / one < 8);
  const digits = Math.max(0, Math.ceil(Math.log10(perUnit / step)));
  const ticks = [];
  for (let time = Math.ceil(first / step) * step; time < last - step / 2; time += step) {
    ticks.push(
      html(
        "span",
        { style: extentStyle([first, last], time, time + step) },
        number(time / perUnit, digits),
      ),
    );
  }
  return namedRow(unit, html("div", {}, ticks), { class: "lane axis" });
}

// `boxes` are [style, x, y, width, height], and those of one style make one path.
function boxesDrawing(height, boxes) {
  const outlines = new Map();
  for (const [style, x, y, width, tall] of boxes) {
    if (width > 0 && tall > 0) {
      outlines.set(style, `${outlines.get(style) ?? ""}M${x},${y}h${width}v${tall}h${-width}z`);
    }
  }
  return svg(
    "svg",
    { viewBox: `0 0 ${TRACK_WIDTH} ${height}`, preserveAspectRatio: "none", height },
    [...outlines].map(([style, d]) => svg("path", { style, d })),
  );
}

function showTip(event, content) {
  const tip = byId("tip");
  tip.hidden = !content || event.pointerType === "touch";
  if (tip.hidden) return;
  tip.replaceChildren(...present(content));
  const isLow = event.clientY + tip.offsetHeight + 24 > innerHeight;
  tip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tip.offsetWidth - 16)}px`;
  tip.style.top = `${event.clientY + (isLow ? -tip.offsetHeight - 12 : 18)}px`;
}

const hideTip = () => showTip({}, null);
addEventListener("scroll", hideTip, { capture: true, passive: true });

// A drag zooms. `describe` and `pick` get the time at the pointer, and its share of the height.
function trackHandlers(scale, span, describe, pick) {
  let start = null;
  const pointOf = ({ clientX, clientY, currentTarget }) => {
    const { left, width, bottom, height } = currentTarget.getBoundingClientRect();
    return [
      span[0] + clamp((clientX - left) / width, 0, 1) * (span[1] - span[0]),
      (bottom - clientY) / height,
    ];
  };
  const dragged = (event) =>
    start &&
    Math.abs(event.clientX - start.x) >= LEAST_DRAG_PIXELS &&
    [start.time, pointOf(event)[0]].sort((a, b) => a - b);
  const endDrag = () => {
    start?.band.remove();
    start = null;
    hideTip();
  };
  return {
    onpointerdown(event) {
      if (event.button !== 0) return;
      start = {
        x: event.clientX,
        time: pointOf(event)[0],
        band: html("div", { class: "dragged-span" }),
      };
      event.currentTarget.setPointerCapture(event.pointerId);
    },
    onpointermove(event) {
      const range = dragged(event);
      if (range) {
        event.currentTarget.append(fill(start.band, { style: extentStyle(span, ...range) }, []));
      }
      showTip(event, !range && describe(...pointOf(event)));
    },
    onpointerup(event) {
      const range = dragged(event);
      if (!start) return;
      endDrag();
      if (range) zoomTo(scale, ...range);
      else pick(...pointOf(event));
    },
    onpointerleave: hideTip,
    onpointercancel: endDrag,
  };
}
