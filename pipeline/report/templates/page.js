// Draws each chart from the JSON that follows it, again whenever the colour scheme changes.
function draw() {
  const style = getComputedStyle(document.body);
  const variable = (name) => style.getPropertyValue(name).trim();
  const axis = { gridcolor: variable("--rule"), zeroline: false, automargin: true, ticklabelstandoff: 4, title: { standoff: 8 } };
  const template = {
    layout: {
      height: 260,
      margin: { l: 8, r: 8, t: 8, b: 8 },
      font: { family: style.fontFamily, size: 12, color: variable("--muted") },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
      showlegend: false,
      // On a touch screen, a drag must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
      xaxis: axis,
      yaxis: axis,
    },
  };
  const coloured = (_, value) =>
    typeof value === "string" && /^var\(--[\w-]+\)$/.test(value) && variable(value.slice(4, -1))
      ? variable(value.slice(4, -1))
      : value;
  const charts = [...document.querySelectorAll(".chart")].map((chart) => {
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent, coloured);
    chart.style.height = `${layout.height ?? template.layout.height}px`;
    return Plotly.react(chart, data, { ...layout, template }, { responsive: true, displayModeBar: false });
  });
  Promise.all(charts).then(() => (document.body.dataset.drawn = charts.length));
}
draw();
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
