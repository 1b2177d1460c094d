// Draws each action's return distribution in step with a play's video. Plain SVG, because it is
// redrawn for every frame.
"use strict";

(() => {
  const REACH = 3; // Deviations drawn on either side of a mean.
  const NEARBY = 30; // The axis holds this many frames on either side, so that it does not jitter.
  const started = new WeakSet();

  function svg(tag, attributes, ...children) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    node.append(...children);
    return node;
  }

  function extent({ mean, deviation, preference }, frame) {
    const ends = [];
    for (let at = Math.max(frame - NEARBY, 0); at < Math.min(frame + NEARBY, mean.length); at++) {
      mean[at].forEach((centre, action) => {
        const reach = REACH * (deviation?.[at][action] ?? 0);
        ends.push(centre - reach, centre + reach, preference[at][action]);
      });
    }
    const finite = ends.filter(Number.isFinite);
    const [low, high] = finite.length ? [Math.min(...finite), Math.max(...finite)] : [0, 0];
    const rough = (high - low || 1) / 4;
    const power = 10 ** Math.floor(Math.log10(rough));
    const tick = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
    return { first: Math.floor(low / tick), last: Math.floor(high / tick) + 1, tick };
  }

  function bell(centre, width, base, height) {
    const points = Array.from({ length: 41 }, (_, at) => {
      const z = (at / 20 - 1) * REACH;
      return `${centre + z * width},${base - height * Math.exp((-z * z) / 2)}`;
    });
    return svg("path", { d: `M${points.join("L")}` });
  }

  function draw(figure, values, frame) {
    const { action_names: names, action: chosen, mean, deviation, preference } = values;
    const { first, last, tick } = extent(values, frame);
    const digits = Math.max(0, -Math.floor(Math.log10(tick)));
    const { clientWidth: width, clientHeight: height } = figure;
    const left = 24 + 8 * Math.max(...names.map((name) => name.length));
    const right = width - (deviation ? 58 : 34) - 14 * (digits + 2);
    const x = (value) => left + ((value / tick - first) / (last - first)) * (right - left);
    const row = (height - 24) / names.length;
    const parts = [];
    for (let at = first; at <= last; at++) {
      const place = x(at * tick);
      parts.push(svg("line", { class: "tick", x1: place, x2: place, y1: 0, y2: height - 20 }));
      parts.push(svg("text", { class: "scale", x: place, y: height - 5 }, (at * tick).toFixed(digits)));
    }
    names.forEach((name, action) => {
      const [centre, spread] = [Number(mean[frame][action]), Number(deviation?.[frame][action] ?? 0)];
      const base = row * (action + (deviation ? 0.85 : 0.5));
      const said = centre.toFixed(digits + 2) + (deviation ? ` ± ${spread.toPrecision(2)}` : "");
      const group = svg(
        "g",
        { class: action === chosen[frame] ? "action chosen" : "action", "data-action": name },
        svg("text", { x: 0, y: base + 4 }, name),
        svg("text", { class: "value", x: width, y: base + 4 }, said),
      );
      if (Number.isFinite(centre + spread)) {
        if (deviation) group.append(bell(x(centre), x(centre + spread) - x(centre), base, Math.min(row * 0.75, 90)));
        group.append(svg("circle", { cx: x(preference[frame][action]), cy: base, r: 4 }));
      }
      parts.push(group);
    });
    figure.replaceChildren(...parts);
    figure.dataset.frame = frame;
  }

  async function fetched(url) {
    const response = await fetch(url);
    if (!response.ok) throw new Error((await response.json()).detail);
    return response;
  }

  async function start(element) {
    const [video, slider, figure] = ["video", "input", "svg"].map((tag) => element.querySelector(tag));
    const values = await (await fetched(element.dataset.values)).json();
    // Held whole, so that the browser can seek without asking for ranges.
    video.src = URL.createObjectURL(await (await fetched(element.dataset.video)).blob());

    function show(frame) {
      // After a seek the slider leads, and may have moved on before the frame arrives.
      slider.value = video.paused ? Math.floor(video.currentTime * values.frames_per_second) : frame;
      element.querySelector("output").value = `${(frame + 1).toLocaleString("en")} of ${values.action.length.toLocaleString("en")}`;
      element.querySelector("[data-score]").textContent = `score so far ${+values.score[frame].toPrecision(6)}`;
      draw(figure, values, frame);
    }

    video.requestVideoFrameCallback(function presented(_, { mediaTime }) {
      show(Math.min(Math.round(mediaTime * values.frames_per_second), values.action.length - 1));
      video.requestVideoFrameCallback(presented);
    });
    slider.oninput = () => {
      video.pause();
      video.currentTime = (slider.valueAsNumber + 0.5) / values.frames_per_second;
    };
    new ResizeObserver(() => show(slider.valueAsNumber)).observe(figure);
  }

  function scan() {
    for (const element of document.querySelectorAll("[data-video]")) {
      if (!started.has(element)) start(element).catch((error) => say(`The play could not be loaded: ${error.message}`));
      started.add(element);
    }
  }

  document.addEventListener("htmx:afterSettle", scan);
  scan();
})();
