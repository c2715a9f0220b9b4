"use strict";
const tip = document.getElementById("tip");
const dataOf = (figure) => JSON.parse(figure.querySelector("script").textContent);
const spell = (value) => value.toLocaleString("en", { maximumSignificantDigits: 12 });

// Text reaches the page through textContent alone, so that names in the data stay text.
function showTips(element, linesAt) {
  const show = (event) => {
    const lines = linesAt(event);
    tip.hidden = !lines;
    if (!lines) return;
    tip.textContent = lines.join("\n");
    tip.style.left = Math.max(4, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)) + "px";
    tip.style.top = Math.max(4, event.clientY - tip.offsetHeight - 10) + "px";
  };
  element.addEventListener("pointermove", show);
  element.addEventListener("click", show);
  element.addEventListener("pointerleave", () => (tip.hidden = true));
}
addEventListener("scroll", () => (tip.hidden = true));

function startChart(figure) {
  const data = dataOf(figure), plot = figure.querySelector(".plot"), cursor = figure.querySelector(".cursor");
  plot.addEventListener("pointerleave", () => (cursor.hidden = true));
  showTips(plot, (event) => {
    const box = plot.getBoundingClientRect(), x = ((event.clientX - box.left) / box.width) * 1000;
    const at = data.x.reduce((best, here, i) => (Math.abs(here - x) < Math.abs(data.x[best] - x) ? i : best), 0);
    cursor.hidden = false;
    cursor.style.left = data.x[at] / 10 + "%";
    const lines = data.lines.flatMap((line) => {
      const [value, low, high] = line.values.map((values) => values[line.at.indexOf(at)]);
      if (value == null) return [];
      return `${line.label}: ${spell(value)}` + (low == null || high == null ? "" : ` (${spell(low)} to ${spell(high)})`);
    });
    return [data.labels[at], ...lines];
  });
}

// Half an arrow, to the right of the line between two places, so that the two directions lie side by side.
function arrow([x0, y0], [x1, y1], width) {
  const length = Math.hypot(x1 - x0, y1 - y0) || 1, dx = (x1 - x0) / length, dy = (y1 - y0) / length;
  const gap = Math.min(length / 10, 2 * width), head = Math.min(length / 2.5, 3 * width + length / 20), side = width / 10;
  const neck = length - gap - head;
  const outline = [[gap, side], [length - gap, side], [neck, side + width + head / 4], [neck, side + width], [gap, side + width]];
  return "M" + outline.map(([along, out]) => [x0 + along * dx - out * dy, y0 + along * dy + out * dx]).join(" ") + "Z";
}

function startZoom(figure, redraw) {
  const svg = figure.querySelector("svg"), ruler = figure.querySelector(".ruler"), view = svg.viewBox.baseVal;
  const { width, height } = view, [length, unit] = ruler.textContent.split(" ");
  let zoom = 1, last = null;
  const zoomTo = (wanted) => {
    zoom = Math.max(1, Math.min(wanted, 16));
    const [x, y] = zoom > 1 ? [view.x + view.width / 2, view.y + view.height / 2] : [width / 2, height / 2];
    Object.assign(view, { x: x - width / zoom / 2, y: y - height / zoom / 2, width: width / zoom, height: height / zoom });
    svg.classList.toggle("zoomed", zoom > 1);
    ruler.textContent = `${spell(length / zoom)} ${unit}`;
    redraw();
  };
  const [closer, farther] = figure.querySelectorAll(".zoom button");
  closer.addEventListener("click", () => zoomTo(zoom * 2));
  farther.addEventListener("click", () => zoomTo(zoom / 2));
  svg.addEventListener("pointerdown", (event) => (last = event));
  svg.addEventListener("pointermove", (event) => {
    if (zoom > 1 && event.buttons && last) {
      view.x -= ((event.clientX - last.clientX) * view.width) / svg.clientWidth;
      view.y -= ((event.clientY - last.clientY) * view.width) / svg.clientWidth;
    }
    last = event;
  });
}

function startMap(figure) {
  const data = dataOf(figure), svg = figure.querySelector("svg"), slider = figure.querySelector("input");
  const areas = [...svg.querySelector(".areas").children], layer = svg.querySelector(".links");
  const largest = (data.links ?? []).flat().reduce((most, link) => Math.max(most, link[2]), 0);
  const view = svg.viewBox.baseVal, fullWidth = view.width;
  const draw = () => {
    const step = slider.valueAsNumber, thickest = view.width / 80, arrows = (data.unzoomed * fullWidth) / view.width;
    figure.querySelector("output").textContent = data.times[step];
    data.values[step].forEach((value, i) => {
      const rank = Math.max(data.breaks.findLastIndex((low) => value >= low), 0);
      areas[i].setAttribute("class", value === null ? "" : "s" + data.shades[rank]);
    });
    layer.replaceChildren(...(data.links?.[step] ?? []).slice(-arrows).map(([from, to, value]) => {
      const path = document.createElementNS(svg.namespaceURI, "path"), share = value / largest;
      path.setAttribute("d", arrow(data.centres[from], data.centres[to], thickest * Math.max(share, 0.06)));
      path.style.opacity = 0.3 + 0.7 * share;
      path.lines = [`${data.names[from]} \u2192 ${data.names[to]}`, `${spell(value)} ${data.unit}`];
      return path;
    }));
  };
  showTips(svg, ({ target }) => {
    const i = areas.indexOf(target), value = data.values[slider.valueAsNumber][i];
    if (i < 0) return target.lines;
    const amount = value == null ? data.absent : `${spell(value)} ${data.unit}` + (data.links ? " starting here" : "");
    return [data.names[i], amount];
  });
  const play = figure.querySelector(".play");
  let timer;
  play.addEventListener("click", () => {
    clearInterval(timer);
    const advance = () => ((slider.value = (slider.valueAsNumber + 1) % data.times.length), draw());
    if (play.classList.toggle("playing")) timer = setInterval(advance, data.times.length > 30 ? 200 : 600);
  });
  slider.addEventListener("input", draw);
  startZoom(figure, draw);
  draw();
}

document.querySelectorAll(".chart").forEach(startChart);
document.querySelectorAll(".map").forEach(startMap);
