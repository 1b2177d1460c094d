// Saves a chart as one SVG or PNG: its panels as zoomed, with their titles, legend and caption.
// A picture is dark on white and of a fixed size, whatever the window and its theme.
"use strict";

(() => {
  const { charts, hiddenLabels, addSvg, addSwatch } = forayPlots;
  const INK = "#1c2128";
  const FONT = "Helvetica, Arial, sans-serif";
  const MARGIN = 12;
  const LINE = 22;
  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `13px ${FONT}`;

  function write(svg, text, place) {
    const pen = { fill: INK, "font-family": FONT, "font-size": 13 };
    addSvg(svg, "text", { ...pen, ...place }).textContent = text;
  }

  // Returns where the legend ends.
  function drawLegend(svg, legend, width) {
    const shown = legend.filter(({ label }) => !hiddenLabels().includes(label));
    let [x, y] = [MARGIN, MARGIN];
    for (const entry of shown) {
      const length = 50 + ruler.measureText(entry.label).width;
      if (x > MARGIN && x + length > width) [x, y] = [MARGIN, y + LINE];
      addSwatch(svg, entry, x, y + 9);
      write(svg, entry.label, { x: x + 30, y: y + 13 });
      x += length;
    }
    return shown.length ? y + LINE : MARGIN;
  }

  // Returns where the caption ends.
  function drawCaption(svg, sentences, top, width) {
    const lines = [];
    for (const word of sentences.join(" ").split(" ").filter(Boolean)) {
      const fits = lines.length && ruler.measureText(`${lines.at(-1)} ${word}`).width < width - 2 * MARGIN;
      lines.push(fits ? `${lines.pop()} ${word}` : word);
    }
    lines.forEach((line, at) => write(svg, line, { x: MARGIN, y: top + 17 * (at + 1), "font-size": 12 }));
    return top + 17 * lines.length;
  }

  async function drawPanel(panel, width, usualHeight) {
    const { data, layout } = panel.themed(INK, "#fff");
    layout.font.family = FONT;
    for (const name of ["xaxis", "yaxis"]) {
      const shown = !panel.stale && panel.plot.layout?.[name];
      if (shown?.autorange === false) layout[name].range = shown.range;
    }
    const options = { format: "svg", imageDataOnly: true, width, height: layout.height ?? usualHeight };
    const text = await Plotly.toImage({ data, layout }, options);
    return new DOMParser().parseFromString(text, "image/svg+xml").documentElement;
  }

  async function compose(chart) {
    const panels = [...chart.panels.values()];
    const columns = chart.columnsIn(1400);
    const [panelWidth, panelHeight] = panels.length === 1 ? [760, 400] : [chart.panelWidth + 90, 260];
    const width = columns * panelWidth + 2 * MARGIN;
    const svg = addSvg(null, "svg");
    addSvg(svg, "rect", { width: "100%", height: "100%", fill: "#fff" });
    let bottom = drawLegend(svg, chart.legend, width);
    let top = bottom;
    for (const [index, panel] of panels.entries()) {
      if (index % columns === 0) top = bottom;
      const x = MARGIN + (index % columns) * panelWidth;
      const { title, note } = panel.figure;
      write(svg, title, { x: x + 4, y: top + 18, "font-weight": "bold" });
      if (ruler.measureText(title + note).width < panelWidth - 24) {
        write(svg, note, { x: x + panelWidth - 10, y: top + 18, "text-anchor": "end", "font-size": 11 });
      }
      const drawing = await drawPanel(panel, panelWidth, panelHeight);
      addSvg(svg, "g", { transform: `translate(${x} ${top + LINE})` }).append(drawing);
      bottom = Math.max(bottom, top + LINE + Number(drawing.getAttribute("height")));
    }
    const height = drawCaption(svg, chart.caption, bottom, width) + MARGIN;
    const frame = { width, height, viewBox: `0 0 ${width} ${height}` };
    for (const [name, value] of Object.entries(frame)) svg.setAttribute(name, value);
    return new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });
  }

  async function rasterise(svg) {
    const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
    await image.decode();
    URL.revokeObjectURL(image.src);
    // Browsers refuse a canvas that is much larger.
    const scale = Math.min(3, 12000 / Math.max(image.width, image.height));
    const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
    canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.convertToBlob();
  }

  document.addEventListener("click", async ({ target }) => {
    const button = target.closest("[data-save]");
    if (!button) return;
    const element = button.closest("[data-chart]");
    button.disabled = true;
    try {
      const svg = await compose(charts.get(element));
      const link = document.createElement("a");
      link.href = URL.createObjectURL(button.dataset.save === "png" ? await rasterise(svg) : svg);
      link.download = `${element.dataset.title}.${button.dataset.save}`;
      link.click();
      setTimeout(() => URL.revokeObjectURL(link.href), 60000);
    } catch (error) {
      alert(`The picture could not be made. ${error.message}`);
    } finally {
      button.disabled = false;
    }
  });
})();
