// Fills each [data-chart] element with the legend and Plotly panels at that URL, and keeps them
// fresh. An exported report has no server, so it carries its charts in #packed-charts.
"use strict";

window.forayPlots = (() => {
  const CONFIG = { displayModeBar: false, doubleClick: "autosize", showTips: false };
  const GAP = 14;
  const packed = JSON.parse(document.getElementById("packed-charts")?.textContent ?? "null");
  const charts = new Map();
  const panels = new WeakMap();

  // A URL asked again and again. Answers null when nothing changed or a later request overtook.
  class Source {
    #due = 0;
    #request;

    get busy() {
      return this.#due === Infinity;
    }

    get due() {
      return this.#due <= Date.now();
    }

    async read(url, parse) {
      this.#request?.abort();
      const request = (this.#request = new AbortController());
      const headers = url === this.url && this.tag ? { "If-None-Match": this.tag } : {};
      const started = Date.now();
      this.#due = Infinity;
      try {
        const response = await fetch(url, { headers, signal: request.signal, cache: "no-store" });
        if (response.status === 304) return null;
        const body = await parse(response);
        [this.url, this.tag] = [url, response.headers.get("ETag")];
        return body;
      } catch (error) {
        if (request.signal.aborted) return null;
        throw error;
      } finally {
        // Slow answers are asked for less often, so that an open page cannot swamp the server.
        const pause = Math.min(Math.max(2000, 4 * (Date.now() - started)), 20000);
        if (request === this.#request) this.#due = Date.now() + pause;
      }
    }
  }

  async function parseChart(response) {
    if (response.ok) return response.json();
    throw new Error(`The server answered ${response.status}.`);
  }

  function make(tag, properties, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  function addSvg(parent, tag, attributes = {}) {
    const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
    parent?.append(node);
    return node;
  }

  function addSwatch(parent, { colour, dashes }, x, y) {
    const pen = { stroke: colour, "stroke-width": dashes.length ? 2 : 3, "stroke-dasharray": dashes.join(" ") };
    addSvg(parent, "line", { x1: x, x2: x + 24, y1: y, y2: y, ...pen });
  }

  const hiddenLabels = () => new URLSearchParams(location.hash.slice(1)).getAll("hide");

  function toggle(label) {
    const hidden = new Set(hiddenLabels());
    if (!hidden.delete(label)) hidden.add(label);
    const url = new URL(location);
    url.hash = new URLSearchParams([...hidden].map((name) => ["hide", name]));
    history.replaceState(null, "", url);
    redraw();
  }

  const openAreas = (from, task) =>
    from.dispatchEvent(new CustomEvent("foray:areas", { bubbles: true, detail: task }));

  class Panel {
    finer = new Source();
    heading = make("h3");
    note = make("span", { className: "help" });
    plot = make("div", { className: "plot", role: "img" });
    element = make("div", { className: "panel" }, make("header", {}, this.heading, this.note), this.plot);

    constructor(chart) {
      this.chart = chart;
      panels.set(this.plot, this);
      nearness.observe(this.plot);
      sizes.observe(this.plot);
    }

    remove() {
      nearness.unobserve(this.plot);
      sizes.unobserve(this.plot);
      Plotly.purge(this.plot);
      this.element.remove();
    }

    show(figure, anew) {
      if (anew) this.range = this.detail = null;
      this.figure = figure;
      const { title, task, note, layout } = figure;
      if (!this.heading.hasChildNodes()) {
        const opener = { title: "Show the areas behind its AuPPr", onclick: () => openAreas(this.plot, task) };
        this.heading.append(task && !packed ? make("button", opener, title) : title);
      }
      this.note.textContent = this.note.title = note;
      this.plot.dataset.figure = title;
      this.plot.ariaLabel = `${this.chart.element.dataset.title}: ${title}`;
      this.plot.style.height = layout.height ? `${layout.height}px` : "";
      return this.range ? this.refine() : this.draw();
    }

    // A copy, because Plotly writes into what it is given.
    themed(ink, paper) {
      const inked = (key, value) => (key === "color" && value === "currentColor" ? ink : value);
      const { data, layout } = JSON.parse(JSON.stringify(this.detail ?? this.figure), inked);
      const hidden = this.chart.legend.length ? hiddenLabels() : [];
      for (const trace of data) trace.visible = !hidden.includes(trace.legendgroup);
      Object.assign(layout, { uirevision: this.chart.url, paper_bgcolor: paper, plot_bgcolor: paper });
      layout.font.color = ink;
      return { data, layout };
    }

    async draw() {
      const { plot } = this;
      this.stale = !this.near || !plot.clientWidth;
      if (this.stale) return;
      const style = getComputedStyle(plot);
      const { data, layout } = this.themed(style.color, "rgba(0,0,0,0)");
      layout.font.family = style.fontFamily;
      this.width = layout.width = plot.clientWidth;
      layout.height = plot.clientHeight;
      const first = !plot.data;
      await Plotly.react(plot, data, layout, CONFIG);
      plot.dataset.drawn = "";
      if (!first) return;
      plot.on("plotly_relayout", (change) => this.zoomed(change));
      plot.on("plotly_click", ({ points: [{ customdata }] }) => customdata && openAreas(plot, customdata));
    }

    zoomed(change) {
      if (packed || !this.figure.refines) return;
      if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
      const { autorange, range } = this.plot.layout.xaxis;
      this.range = autorange ? null : { from: Math.max(range[0], 0), to: Math.max(range[1], 1) };
      if (this.range) return this.refine();
      this.detail = null;
      this.draw();
    }

    async refine() {
      const { range } = this;
      const url = new URL(this.chart.url, location);
      const narrowing = { ...range, panel: this.figure.title };
      for (const [name, value] of Object.entries(narrowing)) url.searchParams.set(name, value);
      // The coarser points stand in while the server cannot answer.
      const answer = await this.finer.read(url, parseChart).catch(() => null);
      if (answer && range === this.range) [this.detail] = answer.panels;
      await this.draw();
    }
  }

  class Chart {
    source = new Source();
    panels = new Map();
    legend = [];
    keys = make("div", { className: "legend" });
    grid = make("div", { className: "chart-panels" });
    notes = make("div", { className: "help" });

    constructor(element) {
      this.element = element;
      element.querySelector(".chart-body").append(this.keys, this.grid, this.notes);
      nearness.observe(element);
    }

    remove() {
      nearness.unobserve(this.element);
      for (const panel of this.panels.values()) panel.remove();
    }

    async refresh() {
      const { dataset } = this.element;
      const url = (this.asked = dataset.chart);
      if (url !== this.url) this.element.ariaBusy = "true";
      try {
        const answer = packed ? packed[url] : await this.source.read(url, parseChart);
        if (answer) this.show(url, answer);
        delete dataset.problem;
      } catch (error) {
        dataset.problem = `This figure could not be updated. ${error.message}`;
      }
      if (!this.source.busy) this.element.ariaBusy = "false";
    }

    show(url, { legend, panels: figures, notes, caption, panel_width }) {
      this.caption = caption;
      this.panelWidth = panel_width;
      const anew = url !== this.url;
      this.url = url;
      if (JSON.stringify(legend) !== JSON.stringify(this.legend)) {
        this.keys.replaceChildren(...legend.map((entry) => this.key(entry)));
      }
      this.legend = legend;
      this.markKeys();
      this.notes.replaceChildren(...notes.map((text) => make("p", {}, text)));
      const before = this.panels;
      this.panels = new Map(figures.map(({ title }) => [title, before.get(title) ?? new Panel(this)]));
      for (const [title, panel] of before) if (!this.panels.has(title)) panel.remove();
      this.element.dataset.panels = figures.length;
      this.arrange();
      [...this.panels.values()].forEach(({ element }, at) => {
        if (this.grid.children[at] !== element) this.grid.insertBefore(element, this.grid.children[at]);
      });
      for (const figure of figures) this.panels.get(figure.title).show(figure, anew);
    }

    // As few rows as fit, filled evenly: four panels stand two by two, not three and one.
    columnsIn(width) {
      const fit = Math.max(1, Math.floor((width + GAP) / (this.panelWidth + GAP)));
      return Math.ceil(this.panels.size / Math.ceil(this.panels.size / fit)) || 1;
    }

    arrange() {
      this.grid.style.setProperty("--columns", this.columnsIn(this.grid.clientWidth));
    }

    key(entry) {
      const swatch = addSvg(null, "svg", { width: 24, height: 8, "aria-hidden": true });
      addSwatch(swatch, entry, 0, 4);
      const key = make("button", { type: "button", title: "Show or hide" }, swatch, entry.label);
      key.onclick = () => toggle(entry.label);
      key.onpointerenter = key.onfocus = () => this.highlight(entry.label);
      key.onpointerleave = key.onblur = () => this.highlight(null);
      return key;
    }

    markKeys() {
      const hidden = hiddenLabels();
      this.legend.forEach(({ label }, at) => (this.keys.children[at].ariaPressed = !hidden.includes(label)));
    }

    // Fades the other lines through their styles: a redraw of every panel would lag the pointer.
    highlight(label) {
      for (const { plot } of this.panels.values()) {
        for (const { uid, legendgroup, opacity = 1 } of plot.data ?? []) {
          const line = plot.querySelector(`.trace${uid}`);
          if (line) line.style.opacity = label !== null && legendgroup !== label ? 0.12 : opacity;
        }
      }
    }
  }

  const nearness = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const watched = charts.get(target) ?? panels.get(target);
        if (watched) watched.near = isIntersecting;
        if (watched?.stale) watched.draw();
      }
      scan();
    },
    { rootMargin: "200px" },
  );
  const sizes = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      const panel = panels.get(target);
      // Not at once: arranging resizes the panels that this observer watches.
      requestAnimationFrame(() => {
        panel.chart.arrange();
        if (panel.width !== target.clientWidth) panel.draw();
      });
    }
  });

  // Adopts new charts, lets go of those that have left the page, and refreshes those in sight.
  function scan() {
    for (const element of document.querySelectorAll("[data-chart]")) {
      if (!charts.has(element)) charts.set(element, new Chart(element));
    }
    for (const [element, chart] of charts) {
      const wanted = chart.asked !== element.dataset.chart || (!packed && chart.source.due);
      if (!element.isConnected) {
        charts.delete(element);
        chart.remove();
      } else if (wanted && chart.near && !document.hidden) {
        chart.refresh();
      }
    }
  }

  function redraw() {
    for (const chart of charts.values()) {
      chart.markKeys();
      for (const panel of chart.panels.values()) panel.draw();
    }
  }

  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
  addEventListener("hashchange", redraw);
  setInterval(scan, 500);
  scan();

  return { Source, charts, scan, hiddenLabels, addSvg, addSwatch };
})();
